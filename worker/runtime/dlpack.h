#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "data/tensor/tensor.h"
#include "worker/device/device.h"

// Tensors as DLPack describes them. What rankrun cannot hold is a FunctionError.
namespace rankrun::worker::runtime {

DLDataType dlpack_type(DType dtype);
std::optional<DType> dtype_with(DLDataType type);

DLDevice dlpack_device(const Device& device);
DeviceKind memory_of(DLDevice device);

// Throws unless memory that is `where` is the host's, or that of `device`.
void check_reachable(DLDevice where, const Device& device);

// Shares `owner`, and ignores the strides. Throws if the tensor has elements but no data.
Tensor view_of(const DLTensor& tensor, DType dtype, const std::shared_ptr<const void>& owner);

// A dense host tensor from a view, whose `data` is its first element. Strides count elements, and
// may be zero or negative. A view on the GPU is read after the work that is on the stream.
Tensor compact(const Tensor& view, std::span<const int64_t> strides, Device& device);

}  // namespace rankrun::worker::runtime
