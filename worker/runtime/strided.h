#pragma once

#include <cstdint>
#include <span>

#include "worker/device/device.h"
#include "worker/tensor/tensor.h"

namespace rankrun {

// A dense host tensor from a view, whose `data` is its first element. Strides count elements, and
// may be zero or negative. A view on the GPU is read after the work that is on the stream.
Tensor compact(const Tensor& view, std::span<const int64_t> strides, Device& device);

}  // namespace rankrun
