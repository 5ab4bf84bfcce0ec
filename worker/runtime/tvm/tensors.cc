#include "worker/runtime/tvm/host.h"

#include "common/base/error.h"
#include "worker/runtime/dlpack.h"

namespace rankrun::worker::runtime {
namespace {

// An ffi::Tensor's allocator for memory that exists already.
struct SharedData {
  void AllocData(DLTensor* tensor) const { tensor->data = buffer.get(); }
  void FreeData(DLTensor* /*tensor*/) const {}

  Buffer buffer;
};

DType dtype_of(DLDataType dlpack) {
  if (const auto dtype = dtype_with(dlpack)) return *dtype;
  throw Error(Reason::FunctionError, "rankrun has no dtype {}",
              ffi::DLDataTypeToString(dlpack).c_str());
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

ffi::Tensor to_ffi(const Tensor& tensor, const Device& device) {
  return ffi::Tensor::FromNDAlloc(
      SharedData{tensor.data}, {tensor.shape.data(), tensor.shape.size()},
      dlpack_type(tensor.dtype),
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

Tensor borrow(const DLTensor& tensor, const Device& device) {
  check_reachable(tensor.device, device);
  Tensor view = view_of(tensor, dtype_of(tensor.dtype), nullptr);
  if (!ffi::IsContiguous(tensor)) {
    throw Error(Reason::FunctionError, "the tensor {} is not contiguous", describe(view));
  }
  return view;
}

Tensor from_ffi(const ffi::Tensor& tensor, Device& device) {
  check_reachable(tensor.device(), device);
  Tensor view = view_of(*tensor.GetDLTensorPtr(), dtype_of(tensor.dtype()),
                        std::make_shared<ffi::Tensor>(tensor));
  if (tensor.IsContiguous()) return view;
  return compact(view, {tensor.strides().data(), view.shape.size()}, device);
}

}  // namespace rankrun::worker::runtime
