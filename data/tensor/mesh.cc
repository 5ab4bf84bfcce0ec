#include "data/tensor/mesh.h"

#include <algorithm>
#include <functional>

#include <fmt/ranges.h>

#include "common/base/error.h"

namespace rankrun::inline tensor {
namespace {

int rank_at(const Mesh& mesh, int place) { return mesh.ranks.empty() ? place : mesh.ranks[place]; }

std::vector<int> coordinates_at(const Mesh& mesh, int place) {
  std::vector<int> coordinates(mesh.shape.size());
  for (size_t axis = coordinates.size(); axis-- > 0; place /= mesh.shape[axis]) {
    coordinates[axis] = place % mesh.shape[axis];
  }
  return coordinates;
}

}  // namespace

int axis_named(const Mesh& mesh, std::string_view name) {
  const auto found = std::ranges::find(mesh.axes, name);
  if (found != mesh.axes.end()) return found - mesh.axes.begin();
  throw Error(Reason::FunctionError, "unknown mesh axis {:?}; the mesh has {}", name,
              fmt::join(mesh.axes, ", "));
}

std::vector<int> coordinates_of(const Mesh& mesh, int rank) {
  if (mesh.ranks.empty()) return coordinates_at(mesh, rank);
  return coordinates_at(mesh, std::ranges::find(mesh.ranks, rank) - mesh.ranks.begin());
}

std::vector<int> ranks_along(const Mesh& mesh, std::string_view axis, int rank) {
  const int along = axis_named(mesh, axis);
  std::vector<int> coordinates = coordinates_of(mesh, rank);
  std::vector<int> ranks;
  for (coordinates[along] = 0; coordinates[along] < mesh.shape[along]; ++coordinates[along]) {
    int place = 0;
    for (size_t i = 0; i < coordinates.size(); ++i) place = place * mesh.shape[i] + coordinates[i];
    ranks.push_back(rank_at(mesh, place));
  }
  return ranks;
}

std::vector<Piece> pieces_at(const Mesh& mesh, const Sharding& sharding,
                             const std::vector<int>& coordinates) {
  std::vector<Piece> pieces;
  for (const Split& split : sharding) {
    Piece& piece = pieces.emplace_back();
    for (const std::string& name : split.over) {
      const int axis = axis_named(mesh, name);
      piece = {piece.index * mesh.shape[axis] + coordinates[axis], piece.count * mesh.shape[axis]};
    }
  }
  return pieces;
}

std::vector<std::vector<Piece>> pieces_of_ranks(const Mesh& mesh, const Sharding& sharding) {
  std::vector<std::vector<Piece>> pieces(std::ranges::fold_left(mesh.shape, 1, std::multiplies()));
  for (int place = 0; place < std::ssize(pieces); ++place) {
    pieces[rank_at(mesh, place)] = pieces_at(mesh, sharding, coordinates_at(mesh, place));
  }
  return pieces;
}

std::vector<int> split_axes(const Sharding& sharding, const Shape& shape) {
  const int count = std::ssize(shape);
  std::vector<int> axes;
  for (const Split& split : sharding) {
    if (split.axis < -count || split.axis >= count) {
      throw Error(Reason::BadInput, "a tensor of the shape {} has no axis {} to split",
                  describe(shape), split.axis);
    }
    const int axis = (split.axis + count) % count;
    if (std::ranges::contains(axes, axis)) {
      throw Error(Reason::BadInput, "axis {} of the shape {} is split twice, once as {}", axis,
                  describe(shape), axis - count);
    }
    axes.push_back(axis);
  }
  return axes;
}

Box box_of(const Shape& whole, const Sharding& sharding, const std::vector<Piece>& pieces) {
  Box box = whole_box(whole);
  for (size_t split = 0; const int axis : split_axes(sharding, whole)) {
    const auto [index, count] = pieces[split++];
    const int64_t least = whole[axis] / count;
    const int64_t longer = whole[axis] % count;
    box.start[axis] = index * least + std::min<int64_t>(index, longer);
    box.shape[axis] = least + (index < longer ? 1 : 0);
  }
  return box;
}

}  // namespace rankrun::inline tensor
