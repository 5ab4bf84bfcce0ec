#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "data/tensor/npy.h"
#include "data/tensor/slice.h"
#include "data/tensor/tensor.h"

// Reading all or part of a tensor that lies in a file.
namespace rankrun::inline tensor {

// Fills `into` with the file's bytes from `offset`. Never asked for bytes past the end.
using ReadAt = std::function<void(uint64_t offset, std::span<std::byte> into)>;

// Gives host memory for a tensor.
using Allocate = std::function<Buffer(size_t bytes)>;

// Calls `task` with 0 to count - 1, perhaps on several threads.
using Spread = std::function<void(size_t count, const std::function<void(size_t)>& task)>;

void in_order(size_t count, const std::function<void(size_t)>& task);

// A gap this short costs less to read than to skip with another request.
inline constexpr uint64_t kLongestReadGap = 32 << 10;

inline constexpr size_t kMaxFileTensors = 100'000;

// Throws BadInput if a file cannot have so many.
void check_tensor_count(size_t count);

struct StoredTensor {
  NpyLayout layout;
  uint64_t offset = 0;  // Of its data.
};

// The box, dense and in native order. Each task reads one range, and the ranges ascend.
Tensor read_box(const StoredTensor& stored, const Box& box, const ReadAt& read,
                const Allocate& allocate, const Spread& spread = in_order);

// Brings data from the layouts that files may have into the one that a Tensor has.

// Reverses the bytes of each number in place. A complex element is two numbers.
void swap_byte_order(DType dtype, std::span<std::byte> data);

// Whether column-major and row-major order differ for this shape.
bool order_matters(const Shape& shape);

// Fills the host tensor `to` from the same elements in column-major order. Requires
// order_matters(to.shape).
void copy_from_column_major(const std::byte* from, const Tensor& to);

}  // namespace rankrun::inline tensor
