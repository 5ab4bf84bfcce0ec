#include "worker/runtime/tvm/tensors.h"

#include <algorithm>
#include <array>

#include "operator/base/error.h"
#include "worker/runtime/strided.h"

namespace rankrun {
namespace {

struct Type {
  DType dtype;
  DLDataType dlpack;
};

constexpr std::array<Type, 17> kTypes{{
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
}};

// An ffi::Tensor's allocator for memory that exists already.
struct SharedData {
  void AllocData(DLTensor* tensor) const { tensor->data = buffer.get(); }
  void FreeData(DLTensor* /*tensor*/) const {}

  Buffer buffer;
};

DType dtype_of(DLDataType dlpack) {
  const auto type = std::ranges::find_if(kTypes, [&](const Type& t) { return t.dlpack == dlpack; });
  if (type != kTypes.end()) return type->dtype;
  throw Error(Reason::FunctionError, "rankrun has no dtype {}",
              ffi::DLDataTypeToString(dlpack).c_str());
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

// Ignores the strides.
Tensor view_of(const DLTensor& tensor, const std::shared_ptr<const void>& owner) {
  return {.dtype = dtype_of(tensor.dtype),
          .shape = Shape(tensor.shape, tensor.shape + tensor.ndim),
          .data = Buffer(owner, static_cast<std::byte*>(tensor.data) + tensor.byte_offset),
          .device = memory_of(tensor.device)};
}

int64_t bytes_for(const Shape& shape, DLDataType dtype) {
  int64_t bits = dtype.bits * dtype.lanes;
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bits, extent, &bits)) {
      throw Error(Reason::FunctionError, "no tensor can have the shape {}", describe(shape));
    }
  }
  return bits / 8 + (bits % 8 != 0 ? 1 : 0);
}

}  // namespace

DLDevice dlpack_device(const Device& device) {
  return {device.kind() == DeviceKind::Cuda ? kDLCUDA : kDLCPU, device.ordinal()};
}

ffi::Tensor to_ffi(const Tensor& tensor, const Device& device) {
  return ffi::Tensor::FromNDAlloc(
      SharedData{tensor.data}, {tensor.shape.data(), tensor.shape.size()},
      std::ranges::find(kTypes, tensor.dtype, &Type::dtype)->dlpack,
      tensor.device == DeviceKind::Cpu ? DLDevice{kDLCPU, 0} : dlpack_device(device));
}

ffi::Tensor allocate_like(const DLTensor& prototype, Device& device) {
  const DLDevice where = prototype.device;
  const DLDevice own = dlpack_device(device);
  const bool on_host = where.device_type == kDLCPU;
  if (!on_host && (where.device_type != own.device_type || where.device_id != own.device_id)) {
    throw Error(Reason::FunctionError,
                "cannot allocate on device {} of DLPack type {}: this rank computes on {}",
                where.device_id, static_cast<int>(where.device_type), device.description());
  }
  const Shape shape(prototype.shape, prototype.shape + prototype.ndim);
  const int64_t bytes = bytes_for(shape, prototype.dtype);
  const Buffer data = on_host ? allocate_host(bytes) : device.allocate(DType::UInt8, {bytes}).data;
  return ffi::Tensor::FromNDAlloc(SharedData{data}, {shape.data(), shape.size()}, prototype.dtype,
                                  where);
}

Tensor borrow(const DLTensor& tensor) {
  Tensor view = view_of(tensor, nullptr);
  if (!ffi::IsContiguous(tensor)) {
    throw Error(Reason::FunctionError, "the tensor {} is not contiguous", describe(view));
  }
  return view;
}

Tensor from_ffi(const ffi::Tensor& tensor, Device& device) {
  check_reachable(tensor.device(), device);
  Tensor view = view_of(*tensor.GetDLTensorPtr(), std::make_shared<ffi::Tensor>(tensor));
  if (tensor.IsContiguous()) return view;
  return compact(view, {tensor.strides().data(), view.shape.size()}, device);
}

}  // namespace rankrun
