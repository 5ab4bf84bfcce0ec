#include "worker/rank/call.h"

#include <ranges>

#include "common/api/uri_syntax.h"

namespace rankrun::worker::rank {
namespace {

std::vector<runtime::PlacedValue> plain_values(const Spec& spec) {
  std::vector<runtime::PlacedValue> values;
  size_t later =
      std::ranges::count_if(spec.arguments, [](const auto& each) { return !each.value; });
  for (const Argument& argument : spec.arguments) {
    if (argument.value) {
      values.push_back({*argument.value, later});
    } else {
      --later;
    }
  }
  return values;
}

class CallMaker {
 public:
  CallMaker(const Setup& setup, const Placement& placement, const std::optional<std::string>& item)
      : setup_(setup),
        rank_(placement.rank),
        is_rehearsal_(!item),
        item_(item ? *item : item_name(spec_.items.value(), 0)) {}

  Call make() const {
    Call call{.item = item_, .is_rehearsal = is_rehearsal_};
    add_function(call);
    add_arguments(call);
    add_destinations(call);
    return call;
  }

 private:
  void add_function(Call& call) const {
    if (!spec_.module.empty()) call.module = shared(spec_.module);
    call.module_sha256 = spec_.module_sha256;
    if (!is_rehearsal_ || !function_has_item(spec_)) call.function = function_of(job_, item_);
    call.driver = spec_.options.driver;
    for (const auto& [scope, uri] : spec_.options.parameters) {
      call.parameters.emplace_back(scope, shared(uri));
    }
    call.command = spec_.command;
    for (const ExtraFile& file : spec_.files) {
      ExtraFile& placed = call.files.emplace_back(file, shared(file.uri)).first;
      if (!is_folder(file.uri)) continue;
      placed.path = folders::path_of_folder(file, shared_uri(job_, file.uri, item_));
    }
    call.own_outputs = [&setup = setup_] {
      return folders::OwnOutputs(setup.job, setup.pod.base_folder);
    };
    call.benchmark = spec_.benchmark;
  }

  void add_arguments(Call& call) const {
    if (const auto uri = input_uri(job_, rank_, item_)) {
      call.input = shard(*uri, spec_.inputs);
      keep(*call.input, "shard",
           [this](int rank) { return input_uri(job_, rank) == input_uri(job_, rank_); });
    }
    const Mesh mesh = mesh_of(spec_);
    for (size_t index = 0; index < spec_.arguments.size(); ++index) {
      const Argument& argument = spec_.arguments[index];
      if (argument.value) continue;
      const auto pieces_of = [&](int rank) {
        return pieces_at(mesh, argument.shard, coordinates_of(mesh, rank));
      };
      TensorArgument& tensor =
          call.tensors.emplace_back(index, argument, std::nullopt, pieces_of(rank_));
      if (argument.zeros) continue;
      keep(tensor.source.emplace(shared(argument.uri)), fmt::format("argument-{}", index),
           [&](int rank) { return pieces_of(rank) == tensor.pieces; });
    }
    call.values = plain_values(spec_);
    call.opaque_dtype = spec_.opaque_dtype;
  }

  void add_destinations(Call& call) const {
    const std::optional<std::string> own = output_uri(job_, rank_, item_);
    if (has_folder_outputs(spec_)) {
      const bool is_one = spec_.outputs.size() == 1 && !UriTemplate(spec_.outputs[0]).has_rank();
      call.folder = {locate(*own), working_path_of(*own), is_one, locate(*report_uri(job_)).text()};
      call.folder->is_working_path = [&job = job_](std::string_view path) {
        return std::ranges::any_of(job.spec.outputs, [&](const std::string& output) {
          const std::optional<std::string> own_path = working_path_of(output);
          return own_path &&
                 UriTemplate(*own_path + '/').covers(job.name, path, [](auto) { return true; });
        });
      };
    } else if (own) {
      call.output = locate(*own);
    } else if (const auto first = output_uri(job_, 0, item_)) {
      call.first_ranks_output = locate(*first);
    }
    call.results = {spec_.results, result_files(job_, item_)};
    for (ResultFile& file : call.results.files) file.uri = locate(file.uri).text();
    if (const auto uri = expected_uri(job_, rank_, item_)) {
      call.expected = shard(*uri, spec_.expect->outputs);
      call.tolerance = {spec_.expect->rtol, spec_.expect->atol};
    }
  }

  storage::Uri locate(const std::string& uri) const { return {uri, setup_.pod.base_folder}; }

  Source shared(const std::string& written) const {
    return {locate(shared_uri(job_, written, item_)), !has_item(written)};
  }

  Source shard(const std::string& uri, const std::vector<std::string>& written) const {
    return {locate(uri), !has_item(written.at(written.size() == 1 ? 0 : rank_))};
  }

  // What all items share is kept. So is what is remote, if another of the pod's ranks or another
  // attempt may want it too. It is named after the first rank that wants it.
  void keep(Source& source, const std::string& name,
            const std::function<bool(int rank)>& wants_it) const {
    if (!source.is_common) return;
    int first = 0;
    if (!spec_.items) {
      const RankRange pod = ranks_of_pod(spec_, setup_.pod.index);
      const auto ranks = std::views::iota(pod.first, pod.first + pod.count);
      if (source.uri.local_path()) return;
      if (spec_.backoff_limit == 0 && std::ranges::count_if(ranks, wants_it) == 1) return;
      first = pod.first;
    }
    while (!wants_it(first)) ++first;
    source.kept_as = fmt::format("{}-{}", name, first);
  }

  const Setup& setup_;
  const Job& job_ = setup_.job;
  const Spec& spec_ = job_.spec;
  const int rank_;
  const bool is_rehearsal_;
  const std::string item_;
};

}  // namespace

Call make_call(const Setup& setup, const Placement& placement,
               const std::optional<std::string>& item) {
  return CallMaker(setup, placement, item).make();
}

}  // namespace rankrun::worker::rank
