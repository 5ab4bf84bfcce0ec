#pragma once

#include <vector>

#include "data/tensor/tensor.h"

// Tensors of integers and real floats as plain numbers, converted without rankrun's own arithmetic.
namespace rankrun::worker::collective {

using Values = std::vector<double>;

// Every value must be exact in the dtype.
Tensor tensor_of(DType dtype, const Values& values);
Values values_of(const Tensor& tensor);

}  // namespace rankrun::worker::collective
