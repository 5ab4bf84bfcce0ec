#include "worker/rank/arguments.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "operator/api/uris.h"
#include "worker/rank/kept_tensors.h"
#include "worker/sharding/tensor_file.h"
#include "worker/tensor/mesh.h"

namespace rankrun {
namespace {

class ArgumentFetcher {
 public:
  ArgumentFetcher(const Assignment& rank, const Task& task) : rank_(rank), task_(task) {}

  std::vector<FetchedTensor> run() {
    if (task_.input) add_shard();
    for (size_t index = 0; index < job_.spec.arguments.size(); ++index) {
      try {
        add_argument(index);
      } catch (const Error& error) {
        throw error.within(fmt::format("spec.arguments[{}]", index));
      }
    }
    return std::move(tensors_);
  }

 private:
  using Fetch = std::function<std::vector<Tensor>()>;
  using Wants = std::function<bool(int rank)>;

  void add_shard() try {
    const auto same_input = [this](int rank) {
      return input_uri(job_, rank) == input_uri(job_, rank_.placement.rank);
    };
    add(uri_of_rank(rank_, job_.spec.inputs), *task_.input, "shard", same_input,
        [this] { return fetch_shard(*task_.input); });
  } catch (const Error& error) {
    const bool is_named = std::string_view(error.what()).starts_with(task_.input->redacted());
    throw Error(error.reason(), "input{} {}", is_named ? "" : ":", error.what());
  }

  void add_argument(size_t index) {
    const Argument& argument = job_.spec.arguments[index];
    if (argument.value) return;
    const auto pieces_of = [&](int rank) {
      return pieces_at(mesh_, argument.shard, coordinates_of(mesh_, rank));
    };
    const std::vector<Piece> pieces = pieces_of(rank_.placement.rank);
    if (argument.zeros) {
      const Tensor zeros = host_tensor(dtype_named(argument.dtype).value(),
                                       box_of(*argument.zeros, argument.shard, pieces).shape);
      std::memset(zeros.data.get(), 0, zeros.byte_count());
      return tensors_.push_back({zeros});
    }
    const storage::Uri uri = locate(rank_, task_, argument.uri);
    const auto fetch = [&] {
      TensorFile& file = files_.try_emplace(uri.text(), uri).first->second;
      const size_t found = file.find(argument.key);
      const Tensor whole = file.type(found, argument.dtype);
      Tensor own = file.read(found, box_of(whole.shape, argument.shard, pieces));
      own.dtype = whole.dtype;
      return std::vector{own};
    };
    const auto same_pieces = [&](int rank) { return pieces_of(rank) == pieces; };
    add(argument.uri, uri, fmt::format("argument-{}", index), same_pieces, fetch);
  }

  void add(const std::string& written, const storage::Uri& uri, const std::string& name,
           const Wants& wants_it, const Fetch& fetch) {
    if (!is_wanted(task_, written)) return;
    const bool is_items_own = has_item(written);
    const bool is_shared = job_.spec.items && !is_items_own;
    const bool is_kept = is_shared || (!is_items_own && is_wanted_again(uri, wants_it));
    int first = job_.spec.items ? 0 : rank_.placement.rank - rank_.placement.local_rank;
    while (is_kept && !wants_it(first)) ++first;
    const PodCache cache(rank_.setup.work_folder, rank_.placement.attempt);
    for (const Tensor& tensor :
         is_kept ? fetch_once(cache, fmt::format("{}-{}", name, first), fetch) : fetch()) {
      tensors_.push_back({tensor, is_shared ? std::optional(shared_count_++) : std::nullopt});
    }
  }

  // What is remote is kept if another of the pod's ranks, or another attempt, may want it too.
  bool is_wanted_again(const storage::Uri& uri, const Wants& wants_it) const {
    if (uri.local_path()) return false;
    if (job_.spec.backoff_limit > 0) return true;
    const auto [first, count] = ranks_of_pod(job_.spec, rank_.setup.pod_index);
    return std::ranges::count_if(std::views::iota(first, first + count), wants_it) > 1;
  }

  const Assignment& rank_;
  const Task& task_;
  const Job& job_ = rank_.setup.job;
  const Mesh mesh_ = mesh_of(job_.spec);
  std::map<std::string, TensorFile> files_;
  std::vector<FetchedTensor> tensors_;
  int shared_count_ = 0;
};

}  // namespace

std::vector<FetchedTensor> fetch_arguments(const Assignment& rank, const Task& task) {
  return ArgumentFetcher(rank, task).run();
}

std::vector<PlacedValue> plain_values(const Spec& spec) {
  std::vector<PlacedValue> values;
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

}  // namespace rankrun
