#include "data/tensor/joining.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "common/base/text.h"

namespace rankrun::inline tensor {
namespace {

// Throws unless `trait` is the same for all of the ranks, which ascend.
void require_alike(const std::vector<int>& ranks, std::string_view complaint,
                   const std::function<std::string(int)>& trait,
                   const std::function<std::string(int)>& shown) {
  constexpr size_t kMostShown = 4;
  std::map<std::string, std::vector<int>> by_trait;
  for (const int rank : ranks) by_trait[trait(rank)].push_back(rank);
  if (by_trait.size() == 1) return;

  std::vector<std::vector<int>> camps;
  camps.reserve(by_trait.size());
  for (auto& [text, camp] : by_trait) camps.push_back(std::move(camp));
  std::ranges::sort(camps, {},
                    [](const auto& camp) { return std::pair(-std::ssize(camp), camp.front()); });
  std::string message(complaint);
  for (char separator = ':'; const auto& camp : camps | std::views::take(kMostShown)) {
    message += fmt::format("{} {} {} {}", std::exchange(separator, ';'), name_ranks(camp),
                           camp.size() == 1 ? "has" : "have", shown(camp.front()));
  }
  const bool has_majority = 2 * camps[0].size() > ranks.size();
  throw Misfit(Error(Reason::BadInput, "{}", message),
               has_majority ? std::optional(camps[1].front()) : std::nullopt);
}

}  // namespace

Joined join_shards(const Mesh& mesh, const Sharding& sharding,
                   const std::vector<ShardFacts>& shards) {
  std::vector<int> all(shards.size());
  std::iota(all.begin(), all.end(), 0);
  const auto type_of = [&](int rank) { return describe(shards[rank].type); };
  const auto kind_of = [&](int rank) {
    return fmt::format("{} {}", name_of(shards[rank].type.dtype), shards[rank].type.shape.size());
  };
  require_alike(all, "the shards differ in dtype or in their number of axes", kind_of, type_of);

  Joined joined{.type = shards.front().type};
  const std::vector<int> axes = split_axes(sharding, joined.type.shape);
  const auto pieces = pieces_of_ranks(mesh, sharding);
  for (int axis = 0; axis < std::ssize(joined.type.shape); ++axis) {
    const size_t split = std::ranges::find(axes, axis) - axes.begin();
    const bool is_split = split < axes.size();
    std::vector<std::vector<int>> by_piece(is_split ? pieces[0][split].count : 1);
    for (const int rank : all) by_piece[is_split ? pieces[rank][split].index : 0].push_back(rank);

    Shape extents;
    const std::string complaint = fmt::format("the shards do not fit together along axis {}", axis);
    for (const std::vector<int>& ranks : by_piece) {
      const auto extent_of = [&](int rank) {
        return std::to_string(shards[rank].type.shape[axis]);
      };
      require_alike(ranks, complaint, extent_of, type_of);
      extents.push_back(shards[ranks.front()].type.shape[axis]);
    }
    joined.type.shape[axis] = std::reduce(extents.begin(), extents.end());
    joined.extents.resize(axes.size());
    if (is_split) joined.extents[split] = std::move(extents);
  }

  std::map<std::vector<Piece>, std::vector<int>> copies;
  for (const int rank : all) copies[pieces[rank]].push_back(rank);
  const auto checksum_of = [&](int rank) { return "checksum " + shards[rank].checksum; };
  for (const auto& [piece, ranks] : copies) {
    require_alike(ranks, "it is declared replicated, but its copies differ", checksum_of,
                  checksum_of);
  }
  return joined;
}

std::vector<std::pair<int, Box>> holders_of(const Mesh& mesh, const Sharding& sharding,
                                            const Joined& joined) {
  const std::vector<int> axes = split_axes(sharding, joined.type.shape);
  std::vector<Shape> starts = joined.extents;
  for (Shape& each : starts)
    std::exclusive_scan(each.begin(), each.end(), each.begin(), int64_t{0});

  std::vector<std::pair<int, Box>> holders;
  std::set<std::vector<Piece>> seen;
  for (const auto [rank, pieces] : std::views::enumerate(pieces_of_ranks(mesh, sharding))) {
    if (!seen.insert(pieces).second) continue;
    Box box = whole_box(joined.type.shape);
    for (size_t split = 0; split < axes.size(); ++split) {
      box.start[axes[split]] = starts[split][pieces[split].index];
      box.shape[axes[split]] = joined.extents[split][pieces[split].index];
    }
    holders.emplace_back(rank, std::move(box));
  }
  return holders;
}

bool has_copies(const Mesh& mesh, const Sharding& sharding) {
  int ranks = std::ranges::fold_left(mesh.shape, 1, std::multiplies());
  for (const Piece& piece : pieces_at(mesh, sharding, coordinates_of(mesh, 0)))
    ranks /= piece.count;
  return ranks > 1;
}

}  // namespace rankrun::inline tensor
