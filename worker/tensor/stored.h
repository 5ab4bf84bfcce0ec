#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "worker/tensor/npy.h"
#include "worker/tensor/slice.h"

// Reading all or part of a tensor that lies in a file.
namespace rankrun {

// Fills `into` with the file's bytes from `offset`. Never asked for bytes past the end.
using ReadAt = std::function<void(uint64_t offset, std::span<std::byte> into)>;

// Gives host memory for a tensor.
using Allocate = std::function<Buffer(size_t bytes)>;

// Calls `task` with 0 to count - 1, perhaps on several threads.
using Spread = std::function<void(size_t count, const std::function<void(size_t)>& task)>;

void in_order(size_t count, const std::function<void(size_t)>& task);

// A gap this short costs less to read than to skip with another request.
inline constexpr uint64_t kLongestReadGap = 32 << 10;

struct StoredTensor {
  NpyLayout layout;
  uint64_t offset = 0;  // Of its data.
};

// The box, dense and in native order. Each task reads one range, and the ranges ascend.
Tensor read_box(const StoredTensor& stored, const Box& box, const ReadAt& read,
                const Allocate& allocate, const Spread& spread = in_order);

}  // namespace rankrun
