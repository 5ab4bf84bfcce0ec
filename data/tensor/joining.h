#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/error.h"
#include "data/tensor/mesh.h"

// From each rank's shard of a tensor to the whole.
namespace rankrun::inline tensor {

// What is known of a shard without its data.
struct ShardFacts {
  Tensor type;
  std::string checksum;  // Needed only where several ranks have one piece.
};

// The whole tensor's type, and the extent of each piece along each split.
struct Joined {
  Tensor type;
  std::vector<Shape> extents;
};

// Shards that make no whole. It has the rank that differs from a majority, if one does.
struct Misfit : Error {
  Misfit(const Error& error, std::optional<int> odd_rank) : Error(error), rank(odd_rank) {}

  std::optional<int> rank;
};

// Pieces may have any extents along their split. `shards` are by rank. Throws a Misfit if dtypes
// or shapes do not fit together, or if copies of one piece differ.
Joined join_shards(const Mesh& mesh, const Sharding& sharding,
                   const std::vector<ShardFacts>& shards);

// Each piece of the whole, with the first rank that has it.
std::vector<std::pair<int, Box>> holders_of(const Mesh& mesh, const Sharding& sharding,
                                            const Joined& joined);

// Whether some ranks have the same piece.
bool has_copies(const Mesh& mesh, const Sharding& sharding);

}  // namespace rankrun::inline tensor
