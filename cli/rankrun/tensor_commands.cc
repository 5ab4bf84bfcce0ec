#include "cli/rankrun/tensor_commands.h"

#include <nlohmann/json.hpp>

#include <charconv>
#include <cstring>
#include <deque>
#include <filesystem>
#include <map>
#include <ranges>

#include "cli/console/table.h"
#include "cli/rankrun/commands.h"
#include "common/api/limits.h"
#include "common/api/uris.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "data/sharding/assembly.h"
#include "data/sharding/tensor_file.h"
#include "data/storage/copy.h"

namespace rankrun::cli {
namespace {

int number_in(std::string_view text, std::string_view form) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == std::to_address(text.end())) return value;
  throw Error(Reason::InvalidSpec, "{:?} is not a number; write {}", text, form);
}

void add_mesh(const ShardFlags& flags, Json& spec) {
  int64_t places = 1;
  for (const std::string& axis : flags.mesh) {
    const size_t equals = axis.rfind('=');
    const int size = number_in(axis.substr(equals + 1), "--mesh NAME=SIZE,NAME=SIZE");
    spec["mesh"]["axes"].push_back(axis.substr(0, equals));
    spec["mesh"]["shape"].push_back(size);
    places = std::clamp<int64_t>(places * size, 1, kMaxRanks);
  }
  if (flags.mesh.empty() && flags.ranks == 0) throw Error(Reason::InvalidSpec, "give -n or --mesh");
  if (flags.mesh.empty()) spec["mesh"] = {{"axes", {"ranks"}}, {"shape", {flags.ranks}}};
  if (!flags.order.empty()) spec["mesh"]["ranks"] = flags.order;
  spec["ranks"] = flags.ranks == 0 ? places : flags.ranks;
}

Json splits_of(const ShardFlags& flags, const Json& all_axes) {
  Json splits = Json::array();
  for (const std::string_view text : flags.splits) {
    const size_t equals = text.find('=');
    Json over = equals == text.npos ? all_axes : Json::array();
    if (equals != text.npos) {
      for (const auto name : text.substr(equals + 1) | std::views::split(',')) {
        over.push_back(std::string_view(name));
      }
    }
    const int axis = number_in(text.substr(0, equals), "--shard AXIS or --shard AXIS=NAME,NAME");
    splits.push_back({{"axis", axis}, {"over", over}});
  }
  return splits;
}

// The shard files of one tensor. One that does not lie in its file as in memory is read whole.
class ShardFiles final : public sharding::Courier {
 public:
  explicit ShardFiles(const Job& job) : dtype_(job.spec.arguments.at(0).dtype) {
    for (int rank = 0; rank < job.spec.ranks; ++rank) {
      sharding::TensorFile& file = files_.emplace_back(storage::from_here(*input_uri(job, rank)));
      const bool has_choice = file.keys().size() > 1;
      indices_.push_back(file.find(has_choice ? job.spec.arguments.at(0).key : std::nullopt));
    }
  }

  ShardFacts facts(int rank, bool with_checksum) {
    if (!with_checksum) return {files_[rank].type(indices_[rank], dtype_)};
    const Tensor shard = read(rank);
    const std::span<const std::byte> data(shard.data.get(), shard.byte_count());
    return {{shard.dtype, shard.shape}, storage::checksum({&data, 1})};
  }

  void bring(const sharding::Portion& portion, std::span<std::byte> into) override {
    const int rank = portion.rank;
    if (files_[rank].is_plain(indices_[rank])) {
      return files_[rank].read_plain(indices_[rank], portion.offset, into);
    }
    if (!loaded_.contains(rank)) loaded_[rank] = read(rank);
    std::memcpy(into.data(), loaded_[rank].data.get() + portion.offset, into.size());
    if (portion.offset + portion.size == loaded_[rank].byte_count()) loaded_.erase(rank);
  }

  void send(const sharding::Portion& /*portion*/, int /*to*/) override {
    throw Error(Reason::SystemError, "one process has nobody to send to");
  }

 private:
  Tensor read(int rank) {
    const Box box = whole_box(files_[rank].layout(indices_[rank]).shape);
    return files_[rank].read(indices_[rank], box, dtype_);
  }

  std::string dtype_;
  std::deque<sharding::TensorFile> files_;
  std::vector<size_t> indices_;
  std::map<int, Tensor> loaded_;
};

}  // namespace

std::optional<Job> job_of(const ShardFlags& flags, bool writes_shards) try {
  Json spec = {{"module", "-.so"}, {"ranksPerPod", kMaxRanks}};
  add_mesh(flags, spec);
  const Json whole = {{"uri", flags.whole}, {"shard", splits_of(flags, spec["mesh"]["axes"])}};
  if (spec["ranks"] > 1 && !UriTemplate(flags.shards).has_rank()) {
    throw Error(Reason::InvalidSpec, "the shards' URI must hold {{rank}}");
  }
  spec[writes_shards ? "outputs" : "inputs"].push_back(flags.shards);
  spec[writes_shards ? "arguments" : "results"].push_back(whole);
  Job job = parse_job({{"metadata", {{"name", "shards"}}}, {"spec", spec}});
  check_collisions(job, std::filesystem::current_path().string());
  job.spec.arguments.resize(1);
  job.spec.arguments[0].key = flags.key;
  job.spec.arguments[0].dtype = flags.dtype;
  return job;
} catch (const Error& error) {
  say("the flags are invalid: {}", error.what());
  return std::nullopt;
}

int inspect_command(const std::string& uri) {
  sharding::TensorFile file(storage::from_here(uri));
  console::Table table{{"KEY", "DTYPE", "SHAPE", "SIZE", "STORED"}};
  int code = console::kSucceeded;
  for (size_t index = 0; index < file.keys().size(); ++index) {
    try {
      const NpyLayout& layout = file.layout(index);
      const Tensor type{layout.dtype, layout.shape};
      const std::string_view dtype = layout.is_opaque ? "opaque" : name_of(type.dtype);
      table.push_back({file.keys()[index], std::string(dtype), describe(type.shape),
                       console::in_bytes(type.byte_count()),
                       fmt::format("{} order{}{}", layout.fortran_order ? "Fortran" : "C",
                                   layout.big_endian ? ", big-endian" : "",
                                   file.is_compressed(index) ? ", compressed" : "")});
    } catch (const Error& error) {
      say("{}", error.what());
      code = console::kFailed;
    }
  }
  console::print(table);
  return code;
}

int split_command(const ShardFlags& flags) {
  const std::optional<Job> job = job_of(flags, /*writes_shards=*/true);
  if (!job) return console::kInvalid;
  const Argument& whole = job->spec.arguments.at(0);
  sharding::TensorFile file(storage::from_here(shared_uri(*job, whole.uri)));
  const size_t index = file.find(whole.key);
  const Tensor type = file.type(index, whole.dtype);
  const storage::Writer writer{random_hex(16)};
  for (int rank = 0; const auto& pieces : pieces_of_ranks(mesh_of(job->spec), whole.shard)) {
    const storage::Uri uri = storage::from_here(*output_uri(*job, rank++));
    const Tensor shard = file.read(index, box_of(type.shape, whole.shard, pieces), whole.dtype);
    const sharding::EncodedFile encoded(format_of(uri.text()), {{.tensor = shard}});
    storage::stage(uri, encoded.pieces(), writer)->publish();
  }
  say("split {} into {}", describe(type), counted(job->spec.ranks, "shard"));
  return console::kSucceeded;
}

int join_command(const ShardFlags& flags) {
  const std::optional<Job> job = job_of(flags, /*writes_shards=*/false);
  if (!job) return console::kInvalid;
  const Mesh mesh = mesh_of(job->spec);
  const Result& whole = job->spec.results.at(0);
  ShardFiles shards(*job);
  std::vector<ShardFacts> facts;
  while (std::ssize(facts) < job->spec.ranks) {
    facts.push_back(shards.facts(std::ssize(facts), has_copies(mesh, whole.shard)));
  }
  const Joined joined = join_shards(mesh, whole.shard, facts);

  const storage::Uri uri = storage::from_here(shared_uri(*job, whole.uri));
  const sharding::Assembly assembly(format_of(uri.text()), mesh,
                                    {{flags.key, whole.shard, joined}});
  const auto staged = storage::stage_parts(uri, {random_hex(16)});
  sharding::PartWriter writer(uri, staged->handle());
  assembly.write(std::nullopt, shards, writer);
  staged->adopt(sharding::seal(writer.finish()).receipts);
  staged->publish();
  say("joined {} into {}", counted(job->spec.ranks, "shard"), describe(joined.type));
  return console::kSucceeded;
}

}  // namespace rankrun::cli
