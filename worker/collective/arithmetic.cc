#include "worker/collective/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>

#include "worker/device/device.h"

namespace rankrun::worker::collective {
namespace {

// The upper half of a float. The compiler's own type converts through a call for each element.
class BrainFloat {
 public:
  explicit BrainFloat(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t nearest_even = wide + 0x7fff + (wide >> 16 & 1);
    bits_ = (std::isnan(value) ? wide | 0x400000 : nearest_even) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

// Calls visitor<T, Wide>(wide) with the types of a dtype and of its widened dtype, if it has them.
template <typename Visitor>
void visit(DType dtype, Visitor visitor) {
  using enum DType;
  switch (dtype) {
      // clang-format off
    case Int8:     return visitor.template operator()<int8_t, int32_t>(Int32);
    case Int16:    return visitor.template operator()<int16_t, int32_t>(Int32);
    case Int32:    return visitor.template operator()<int32_t, int64_t>(Int64);
    case Int64:    return visitor.template operator()<int64_t, int64_t>(Int64);
    case UInt8:    return visitor.template operator()<uint8_t, int32_t>(Int32);
    case UInt16:   return visitor.template operator()<uint16_t, int32_t>(Int32);
    case UInt32:   return visitor.template operator()<uint32_t, int64_t>(Int64);
    case UInt64:   return visitor.template operator()<uint64_t, uint64_t>(UInt64);
    case Float16:  return visitor.template operator()<_Float16, float>(Float32);
    case BFloat16: return visitor.template operator()<BrainFloat, float>(Float32);
    case Float32:  return visitor.template operator()<float, float>(Float32);
    case Float64:  return visitor.template operator()<double, double>(Float64);
    default:       return;
      // clang-format on
  }
}

template <typename T>
std::span<T> elements(const Tensor& tensor) {
  return {reinterpret_cast<T*>(tensor.data.get()), static_cast<size_t>(tensor.element_count())};
}

template <typename From, typename To>
Tensor convert(const Tensor& tensor, DType dtype) {
  if (dtype == tensor.dtype) return tensor;
  Tensor result = host_tensor(dtype, tensor.shape);
  std::ranges::transform(elements<From>(tensor), elements<To>(result).begin(),
                         [](From value) { return static_cast<To>(value); });
  return result;
}

template <typename T, typename Wide>
void combine_as(ReduceOp op, const T* from, T* into, size_t count) {
  const auto apply = [&](auto function) {
    for (size_t i = 0; i < count; ++i) {
      into[i] = static_cast<T>(function(static_cast<Wide>(from[i]), static_cast<Wide>(into[i])));
    }
  };
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, Wide>;
  if (op == ReduceOp::Sum) apply(std::plus<Wrapping>());
  if (op == ReduceOp::Product) apply(std::multiplies<Wrapping>());
  if (op == ReduceOp::Min) apply([](Wide a, Wide b) { return a < b || std::isnan(a) ? a : b; });
  if (op == ReduceOp::Max) apply([](Wide a, Wide b) { return a > b || std::isnan(a) ? a : b; });
}

}  // namespace

bool is_reducible(DType dtype) {
  bool found = false;
  visit(dtype, [&]<typename, typename>(DType) { found = true; });
  return found;
}

DType widened(DType dtype) {
  visit(dtype, [&]<typename, typename>(DType wide) { dtype = wide; });
  return dtype;
}

Tensor widen(const Tensor& tensor) {
  Tensor result;
  visit(tensor.dtype,
        [&]<typename T, typename Wide>(DType wide) { result = convert<T, Wide>(tensor, wide); });
  return result;
}

Tensor narrow(const Tensor& wide, DType dtype) {
  Tensor result;
  visit(dtype, [&]<typename T, typename Wide>(DType) { result = convert<Wide, T>(wide, dtype); });
  return result;
}

void divide(const Tensor& wide, int divisor) {
  visit(wide.dtype, [&]<typename T, typename>(DType) {
    if constexpr (sizeof(T) >= 4) {
      for (T& value : elements<T>(wide)) value /= static_cast<T>(divisor);
    }
  });
}

void combine(DType dtype, ReduceOp op, const void* from, void* into, size_t count) {
  visit(dtype, [&]<typename T, typename Wide>(DType) {
    combine_as<T, Wide>(op, static_cast<const T*>(from), static_cast<T*>(into), count);
  });
}

}  // namespace rankrun::worker::collective
