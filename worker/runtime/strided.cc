#include "worker/runtime/strided.h"

#include <cstring>

namespace rankrun {
namespace {

// Appends the view's elements in row-major order at `to`, and returns their end.
std::byte* append(const std::byte* from, std::span<const int64_t> shape,
                  std::span<const int64_t> strides, int64_t width, std::byte* to) {
  if (shape.empty() || (shape.size() == 1 && strides[0] == 1)) {
    const int64_t bytes = (shape.empty() ? 1 : shape[0]) * width;
    std::memcpy(to, from, bytes);
    return to + bytes;
  }
  for (int64_t i = 0; i < shape[0]; ++i) {
    to = append(from + i * strides[0] * width, shape.subspan(1), strides.subspan(1), width, to);
  }
  return to;
}

}  // namespace

Tensor compact(const Tensor& view, std::span<const int64_t> strides, Device& device) {
  Tensor dense = host_tensor(view.dtype, view.shape);
  if (dense.element_count() == 0) return dense;

  int64_t lowest = 0;
  int64_t highest = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    (strides[axis] < 0 ? lowest : highest) += (view.shape[axis] - 1) * strides[axis];
  }
  const auto width = static_cast<int64_t>(size_of(view.dtype));
  const Buffer start(view.data, view.data.get() + lowest * width);
  const Tensor extent = device.to_host({view.dtype, {highest - lowest + 1}, start, view.device});
  append(extent.data.get() - lowest * width, view.shape, strides, width, dense.data.get());
  return dense;
}

}  // namespace rankrun
