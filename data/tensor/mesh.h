#pragma once

#include <string_view>
#include <vector>

#include "common/api/sharding.h"
#include "data/tensor/slice.h"

// Where a rank stands on a mesh, and which piece of a tensor that gives it.
namespace rankrun::inline tensor {

// Throws FunctionError, with the axes that exist, for an unknown name.
int axis_named(const Mesh& mesh, std::string_view name);

std::vector<int> coordinates_of(const Mesh& mesh, int rank);

// The ranks that differ from this one only along the axis, in that axis's order.
std::vector<int> ranks_along(const Mesh& mesh, std::string_view axis, int rank);

// One of the pieces into which a Split cuts a tensor's axis.
struct Piece {
  int index = 0;
  int count = 1;

  auto operator<=>(const Piece&) const = default;
};

// The piece of each split, at these coordinates.
std::vector<Piece> pieces_at(const Mesh& mesh, const Sharding& sharding,
                             const std::vector<int>& coordinates);

// The same for every rank, in the ranks' order.
std::vector<std::vector<Piece>> pieces_of_ranks(const Mesh& mesh, const Sharding& sharding);

// The axis of the shape that each split names. Throws BadInput for one that is out of range or is
// split twice.
std::vector<int> split_axes(const Sharding& sharding, const Shape& shape);

// These pieces of a tensor, cut as numpy.array_split cuts. Throws as split_axes does.
Box box_of(const Shape& whole, const Sharding& sharding, const std::vector<Piece>& pieces);

}  // namespace rankrun::inline tensor
