#include "worker/runtime/dlpack.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "common/base/error.h"

namespace rankrun::worker::runtime {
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

DLDataType dlpack_type(DType dtype) {
  return std::ranges::find(kTypes, dtype, &Type::dtype)->dlpack;
}

std::optional<DType> dtype_with(DLDataType type) {
  for (const auto& [dtype, known] : kTypes) {
    if (std::bit_cast<uint32_t>(known) == std::bit_cast<uint32_t>(type)) return dtype;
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
  if (memory_of(where) == DeviceKind::Cpu) return;
  if (device.kind() != DeviceKind::Cuda) {
    throw Error(Reason::FunctionError, "a tensor in GPU memory needs a job with device: cuda");
  }
  // Managed memory belongs to no one GPU.
  if (where.device_type == kDLCUDA && where.device_id != device.ordinal()) {
    throw Error(Reason::FunctionError, "a tensor is on cuda:{}, but this rank's GPU is cuda:{}",
                where.device_id, device.ordinal());
  }
}

Tensor view_of(const DLTensor& tensor, DType dtype, const std::shared_ptr<const void>& owner) {
  Tensor view{.dtype = dtype,
              .shape = Shape(tensor.shape, tensor.shape + tensor.ndim),
              .device = memory_of(tensor.device)};
  if (std::ranges::any_of(view.shape, [](int64_t extent) { return extent < 0; })) {
    throw Error(Reason::FunctionError, "no tensor can have the shape {}", describe(view.shape));
  }
  if (tensor.data != nullptr) {
    view.data = Buffer(owner, static_cast<std::byte*>(tensor.data) + tensor.byte_offset);
  } else if (!std::ranges::contains(view.shape, 0)) {
    throw Error(Reason::FunctionError, "the tensor {} has no data: its DLPack pointer is null",
                describe(view));
  }
  return view;
}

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

}  // namespace rankrun::worker::runtime
