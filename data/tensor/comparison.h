#pragma once

#include <optional>
#include <string>

#include "data/tensor/tensor.h"

namespace rankrun::inline tensor {

struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

// As numpy.testing.assert_allclose: |found - expected| <= atol + rtol * |expected|, and NaN equals
// NaN.
bool is_close(double found, double expected, Tolerance tolerance);

// How two tensors in host memory differ in dtype, in shape or by that rule, if they do: "differs at
// index (0, 2): found 1.5, expected 2; 3 of 12 elements differ".
std::optional<std::string> difference(const Tensor& found, const Tensor& expected,
                                      Tolerance tolerance);

}  // namespace rankrun::inline tensor
