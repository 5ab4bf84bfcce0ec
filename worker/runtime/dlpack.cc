#include "worker/runtime/dlpack.h"

#include <algorithm>
#include <array>

#include "operator/base/error.h"

namespace rankrun {
namespace {

struct Type {
  DType dtype;
  DLDataType dlpack;
};

constexpr std::array<Type, 22> kTypes{{
    {DType::Bool, {kDLBool, 8, 1}},
    {DType::Int8, {kDLInt, 8, 1}},
    {DType::Int16, {kDLInt, 16, 1}},
    {DType::Int32, {kDLInt, 32, 1}},
    {DType::Int64, {kDLInt, 64, 1}},
    {DType::UInt8, {kDLUInt, 8, 1}},
    {DType::UInt16, {kDLUInt, 16, 1}},
    {DType::UInt32, {kDLUInt, 32, 1}},
    {DType::UInt64, {kDLUInt, 64, 1}},
    {DType::Float16, {kDLFloat, 16, 1}},
    {DType::BFloat16, {kDLBfloat, 16, 1}},
    {DType::Float32, {kDLFloat, 32, 1}},
    {DType::Float64, {kDLFloat, 64, 1}},
    {DType::Float128, {kDLFloat, 128, 1}},
    {DType::Complex64, {kDLComplex, 64, 1}},
    {DType::Complex128, {kDLComplex, 128, 1}},
    {DType::Complex256, {kDLFloat, 128, 2}},  // DLPack counts bits in one byte.
    {DType::Float8E4M3FN, {kDLFloat8_e4m3fn, 8, 1}},
    {DType::Float8E4M3FNUZ, {kDLFloat8_e4m3fnuz, 8, 1}},
    {DType::Float8E5M2, {kDLFloat8_e5m2, 8, 1}},
    {DType::Float8E5M2FNUZ, {kDLFloat8_e5m2fnuz, 8, 1}},
    {DType::Float8E8M0FNU, {kDLFloat8_e8m0fnu, 8, 1}},
}};

}  // namespace

DLDataType dlpack_type(DType dtype) {
  return std::ranges::find(kTypes, dtype, &Type::dtype)->dlpack;
}

std::optional<DType> dtype_with(DLDataType type) {
  for (const auto& [dtype, known] : kTypes) {
    if (known.code == type.code && known.bits == type.bits && known.lanes == type.lanes)
      return dtype;
  }
  return std::nullopt;
}

DLDevice dlpack_device(const Device& device) {
  return {device.kind() == DeviceKind::Cuda ? kDLCUDA : kDLCPU, device.ordinal()};
}

DeviceKind memory_of(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
      return DeviceKind::Cpu;
    case kDLCUDA:
    case kDLCUDAManaged:
      return DeviceKind::Cuda;
    default:
      throw Error(Reason::FunctionError, "DLPack device type {} is neither the CPU nor CUDA",
                  static_cast<int>(device.device_type));
  }
}

void check_reachable(DLDevice where, const Device& device) {
  if (memory_of(where) == DeviceKind::Cpu || device.kind() == DeviceKind::Cuda) return;
  throw Error(Reason::FunctionError, "a tensor in GPU memory needs a job with device: cuda");
}

Tensor view_of(const DLTensor& tensor, DType dtype, const std::shared_ptr<const void>& owner) {
  return {.dtype = dtype,
          .shape = Shape(tensor.shape, tensor.shape + tensor.ndim),
          .data = Buffer(owner, static_cast<std::byte*>(tensor.data) + tensor.byte_offset),
          .device = memory_of(tensor.device)};
}

}  // namespace rankrun
