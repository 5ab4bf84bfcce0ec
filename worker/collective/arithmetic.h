#pragma once

#include <cstddef>

#include "data/tensor/tensor.h"
#include "worker/collective/transport.h"

// The arithmetic that a transport lacks, on host memory. Dtypes must be reducible.
namespace rankrun::worker::collective {

bool is_reducible(DType dtype);

// A dtype of 32 or 64 bits that holds every value of `dtype` and, unless that is float32 or has 64
// bits already, the sum over the largest world.
DType widened(DType dtype);

// A tensor in its widened dtype, and back. Integers wrap and floats round to nearest. Where the
// dtype stays the same, the result is the argument.
Tensor widen(const Tensor& tensor);
Tensor narrow(const Tensor& wide, DType dtype);

// Divides a widened tensor in place. Integers round towards zero.
void divide(const Tensor& wide, int divisor);

// into[i] = op(from[i], into[i]) for any op but Average. As in NumPy, integers wrap, and the
// minimum or maximum of a NaN and a number is NaN.
void combine(DType dtype, ReduceOp op, const void* from, void* into, size_t count);

}  // namespace rankrun::worker::collective
