#include <fmt/ranges.h>

#include <filesystem>
#include <map>

#include "cli/console/table.h"
#include "cli/rankrun/commands.h"
#include "common/api/uris.h"
#include "common/base/text.h"
#include "data/sharding/tensor_file.h"
#include "data/tensor/joining.h"

namespace rankrun::cli {
namespace {

constexpr int kMostDrawnRanks = 64;

class PlanPrinter {
 public:
  explicit PlanPrinter(const Job& job) : job_(job), spec_(job.spec), bytes_(group_size(spec_)) {}

  bool run() {
    print_mesh();
    if (!spec_.inputs.empty() || !spec_.outputs.empty()) print_shards();
    bool is_sound = true;
    for (size_t index = 0; index < spec_.arguments.size(); ++index) {
      try {
        print_argument(index);
      } catch (const Error& error) {
        std::fflush(stdout);
        say("spec.arguments[{}]: {}", index, error.what());
        is_sound = false;
      }
    }
    for (size_t index = 0; index < spec_.results.size(); ++index) print_result(index);
    if (is_sound && !spec_.arguments.empty()) print_totals();
    return is_sound;
  }

 private:
  std::vector<std::string> row_of(int rank, const std::vector<std::string>& cells) const {
    std::vector row{std::to_string(rank), std::to_string(pod_of_rank(spec_, rank))};
    row.insert(row.end(), cells.begin(), cells.end());
    return row;
  }

  std::string name_of_file(const std::string& uri, const std::optional<std::string>& key) const {
    return visible(redact_uri(shared_uri(job_, uri, item_))) +
           (key ? fmt::format(", key {:?}", *key) : "");
  }

  // The last axis runs across, and the others down.
  void print_mesh() const {
    std::vector<std::string> sizes;
    sizes.reserve(mesh_.axes.size());
    for (size_t axis = 0; const std::string& name : mesh_.axes) {
      sizes.push_back(fmt::format("{}={}", name, mesh_.shape[axis++]));
    }
    fmt::print("{}: {} in {}, on the mesh {}\n", job_.name, counted(spec_.ranks, "rank"),
               counted(pod_count(spec_), "pod"), fmt::join(sizes, " x "));
    if (spec_.items) {
      fmt::print("{} for {} of {}; this is item {} in the first group\n",
                 counted(spec_.items->count, "item"), counted(group_count(spec_), "group"),
                 counted(size_, "rank"), item_);
    }
    if (size_ > kMostDrawnRanks) return;

    console::Table grid{{""}};
    for (int column = 0; column < mesh_.shape.back(); ++column) {
      grid[0].push_back(fmt::format("{}={}", mesh_.axes.back(), column));
    }
    for (int place = 0; place < size_; ++place) {
      const int rank = mesh_.ranks.empty() ? place : mesh_.ranks[place];
      const std::vector<int> coordinates = coordinates_of(mesh_, rank);
      if (coordinates.back() == 0) {
        std::string& label = grid.emplace_back(1).front();
        for (size_t axis = 0; axis + 1 < coordinates.size(); ++axis) {
          label += fmt::format("{}={} ", mesh_.axes[axis], coordinates[axis]);
        }
      }
      grid.back().push_back(fmt::format("rank {} (pod {})", rank, pod_of_rank(spec_, rank)));
    }
    fmt::print("\n");
    console::print(grid, "  ");
  }

  void print_shards() const {
    console::Table table{{"RANK", "POD", "INPUT", "OUTPUT"}};
    for (int rank = 0; rank < size_; ++rank) {
      table.push_back(row_of(rank, {redact_uri(input_uri(job_, rank, item_).value_or("-")),
                                    redact_uri(output_uri(job_, rank, item_).value_or("-"))}));
    }
    fmt::print("\nshard files\n");
    console::print(table, "  ");
  }

  Tensor type_of(const Argument& argument) {
    if (argument.zeros) return {dtype_named(argument.dtype).value(), *argument.zeros};
    const storage::Uri uri(shared_uri(job_, argument.uri, item_),
                           std::filesystem::current_path().string());
    sharding::TensorFile& file =
        files_.try_emplace(uri.text(), uri, spec_.opaque_dtype).first->second;
    return file.type(file.find(argument.key), argument.dtype);
  }

  void print_argument(size_t index) {
    const Argument& argument = spec_.arguments[index];
    if (const auto& value = argument.value) {
      const bool is_text = value->kind == PlainValue::Kind::String;
      const std::string text = printable(redact_text(value->text), 100);
      return fmt::print("\nargument {}: {} {}\n", index, name_of(value->kind),
                        is_text ? fmt::format("{:?}", text) : visible(text));
    }
    const Tensor whole = type_of(argument);
    console::Table table{{"RANK", "POD", "SLICE", "SHAPE", "SIZE"}};
    for (int rank = 0; const auto& pieces : pieces_of_ranks(mesh_, argument.shard)) {
      const Box box = box_of(whole.shape, argument.shard, pieces);
      const size_t bytes = Tensor{whole.dtype, box.shape}.byte_count();
      table.push_back(row_of(
          rank, {describe(box, whole.shape), describe(box.shape), console::in_bytes(bytes)}));
      bytes_[rank++] += bytes;
    }
    fmt::print("\nargument {}: {}: {}, {}{}\n", index,
               argument.zeros ? "zeros" : name_of_file(argument.uri, argument.key), describe(whole),
               console::in_bytes(whole.byte_count()),
               argument.shard.empty() ? ", whole on every rank" : "");
    if (!argument.shard.empty()) console::print(table, "  ");
  }

  void print_result(size_t index) const {
    const auto& [uri, key, shard] = spec_.results[index];
    if (uri.empty()) return fmt::print("\nresult {}: discarded\n", index);
    fmt::print("\nresult {}: {}{}\n", index, name_of_file(uri, key),
               shard.empty() ? ", the same on every rank" : "");
    if (shard.empty()) return;
    console::Table table{{"RANK", "POD"}};
    for (const Split& split : shard) table[0].push_back(fmt::format("AXIS {}", split.axis));
    for (int rank = 0; const auto& pieces : pieces_of_ranks(mesh_, shard)) {
      auto& row = table.emplace_back(row_of(rank++, {}));
      for (const auto [piece, count] : pieces) {
        row.push_back(fmt::format("piece {} of {}", piece + 1, count));
      }
    }
    console::print(table, "  ");
  }

  void print_totals() const {
    const auto most = std::ranges::max_element(bytes_);
    fmt::print("\nThe largest share of the arguments is rank {}'s: {}.\n", most - bytes_.begin(),
               console::in_bytes(*most));
  }

  const Job& job_;
  const Spec& spec_;
  const Mesh mesh_ = mesh_of(spec_);
  const int size_ = group_size(spec_);
  const std::string item_ = spec_.items ? item_name(*spec_.items, 0) : "";
  std::vector<uint64_t> bytes_;  // By rank.
  std::map<std::string, sharding::TensorFile> files_;
};

}  // namespace

bool print_plan(const Job& job) { return PlanPrinter(job).run(); }

}  // namespace rankrun::cli
