#pragma once

#include <memory>
#include <optional>

#include <dlpack/dlpack.h>

#include "worker/device/device.h"
#include "worker/tensor/tensor.h"

// Tensors as DLPack describes them. What rankrun cannot hold is a FunctionError.
namespace rankrun {

DLDataType dlpack_type(DType dtype);
std::optional<DType> dtype_with(DLDataType type);

DLDevice dlpack_device(const Device& device);
DeviceKind memory_of(DLDevice device);

// Throws unless a rank on `device` can read memory that is `where`.
void check_reachable(DLDevice where, const Device& device);

// Shares `owner`, and ignores the strides.
Tensor view_of(const DLTensor& tensor, DType dtype, const std::shared_ptr<const void>& owner);

}  // namespace rankrun
