#pragma once

#include <cstddef>
#include <span>

#include "worker/tensor/tensor.h"

// Brings data from the layouts that files may have into the one that a Tensor has.
namespace rankrun {

// Reverses the bytes of each number in place. A complex element is two numbers.
void swap_byte_order(DType dtype, std::span<std::byte> data);

// Whether column-major and row-major order differ for this shape.
bool order_matters(const Shape& shape);

// Fills the host tensor `to` from the same elements in column-major order. Requires
// order_matters(to.shape).
void copy_from_column_major(const std::byte* from, const Tensor& to);

}  // namespace rankrun
