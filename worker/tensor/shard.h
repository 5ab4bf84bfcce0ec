#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "worker/tensor/npy.h"
#include "worker/tensor/tensor.h"

// A shard file: one or more complete .npy records, back to back.
namespace rankrun {

// Fills `into` with the file's bytes from `offset`. Never asked for bytes past the end.
using ReadAt = std::function<void(uint64_t offset, std::span<std::byte> into)>;

// Gives host memory for a tensor.
using Allocate = std::function<Buffer(size_t bytes)>;

// The tensors in a file of `size` bytes, read straight into memory from `allocate`. Nothing is
// allocated for data that the file does not have. Throws BadInput with the record and the cause;
// the caller adds the file's name.
std::vector<Tensor> read_shard(uint64_t size, const ReadAt& read, const Allocate& allocate);

}  // namespace rankrun
