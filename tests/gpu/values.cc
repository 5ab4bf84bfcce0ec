#include "tests/gpu/values.h"

#include <bit>
#include <cstdint>
#include <stdexcept>

namespace rankrun::worker::collective {
namespace {

struct UpperHalf {
  explicit UpperHalf(double value)
      : bits(std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16) {}
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

// Calls the function with the tensor's data, as a pointer to its own type.
template <typename Function>
void with_data(const Tensor& tensor, Function function) {
  void* data = tensor.data.get();
  using enum DType;
  switch (tensor.dtype) {
      // clang-format off
    case Int8:     return function(static_cast<int8_t*>(data));
    case Int16:    return function(static_cast<int16_t*>(data));
    case Int32:    return function(static_cast<int32_t*>(data));
    case Int64:    return function(static_cast<int64_t*>(data));
    case UInt8:    return function(static_cast<uint8_t*>(data));
    case UInt16:   return function(static_cast<uint16_t*>(data));
    case UInt32:   return function(static_cast<uint32_t*>(data));
    case UInt64:   return function(static_cast<uint64_t*>(data));
    case Float16:  return function(static_cast<_Float16*>(data));
    case BFloat16: return function(static_cast<UpperHalf*>(data));
    case Float32:  return function(static_cast<float*>(data));
    case Float64:  return function(static_cast<double*>(data));
    default:       throw std::invalid_argument("no values for " + describe(tensor));
      // clang-format on
  }
}

}  // namespace

Tensor tensor_of(DType dtype, const Values& values) {
  Tensor tensor{dtype, {std::ssize(values)}, allocate_host(values.size() * size_of(dtype))};
  with_data(tensor, [&]<typename T>(T* data) {
    for (const double value : values) *data++ = static_cast<T>(value);
  });
  return tensor;
}

Values values_of(const Tensor& tensor) {
  Values values(tensor.element_count());
  with_data(tensor, [&](auto* data) {
    for (double& value : values) value = static_cast<double>(*data++);
  });
  return values;
}

}  // namespace rankrun::worker::collective
