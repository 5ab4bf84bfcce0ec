#include "data/tensor/comparison.h"

#include <bit>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <utility>

#include <fmt/format.h>

namespace rankrun::inline tensor {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// A float of one or two bytes, without its infinities and NaNs.
float finite_value(unsigned bits, int exponent_bits, int fraction_bits, int bias) {
  const unsigned fraction = bits & ((1U << fraction_bits) - 1);
  const int exponent = static_cast<int>(bits >> fraction_bits) & ((1 << exponent_bits) - 1);
  const unsigned digits = exponent == 0 ? fraction : fraction | 1U << fraction_bits;
  const float size =
      std::ldexp(static_cast<float>(digits), std::max(exponent, 1) - bias - fraction_bits);
  return bits >> (exponent_bits + fraction_bits) == 0 ? size : -size;
}

float float16_value(unsigned bits) {
  if ((bits & 0x7c00) != 0x7c00) return finite_value(bits, 5, 10, 15);
  return (bits & 0x3ff) != 0 ? kNan : bits == 0x7c00 ? kInfinity : -kInfinity;
}

float small_float_value(DType dtype, unsigned bits) {
  using enum DType;
  if (dtype == Float16) return float16_value(bits);
  if (dtype == BFloat16) return std::bit_cast<float>(bits << 16);
  if (dtype == Float8E5M2) return float16_value(bits << 8);
  if (dtype == Float8E4M3FN) return (bits & 0x7f) == 0x7f ? kNan : finite_value(bits, 4, 3, 7);
  if (dtype == Float8E8M0FNU)
    return bits == 0xff ? kNan : std::ldexp(1.0F, static_cast<int>(bits) - 127);
  if (bits == 0x80) return kNan;
  return dtype == Float8E4M3FNUZ ? finite_value(bits, 4, 3, 8) : finite_value(bits, 5, 2, 16);
}

// In the elements' own precision, as NumPy computes it, but at least in that of float32.
template <typename Number>
bool are_close(Number found, Number expected, Tolerance tolerance) {
  if constexpr (std::is_integral_v<Number>) {
    // NumPy would take two 64-bit integers that round to one double for equal.
    const bool is_exact = tolerance.rtol == 0 && tolerance.atol == 0;
    return is_exact ? found == expected : are_close<double>(found, expected, tolerance);
  } else {
    using Real = decltype(std::abs(found));
    const auto is_nan = [](Number x) {
      return std::isnan(std::real(x)) || std::isnan(std::imag(x));
    };
    if (found == expected || (is_nan(found) && is_nan(expected))) return true;
    const Real limit =
        static_cast<Real>(tolerance.atol) + static_cast<Real>(tolerance.rtol) * std::abs(expected);
    return std::isfinite(std::real(expected)) && std::isfinite(std::imag(expected)) &&
           std::abs(found - expected) <= limit;
  }
}

std::string shown(auto number) { return fmt::to_string(number); }

template <typename Real>
std::string shown(std::complex<Real> number) {
  return fmt::format("({}{:+}j)", number.real(), number.imag());
}

Shape index_at(int64_t place, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; place /= shape[axis])
    index[axis] = place % shape[axis];
  return index;
}

template <typename Stored>
std::optional<std::string> compare_as(const Tensor& found, const Tensor& expected,
                                      Tolerance tolerance, const auto& value_of) {
  const auto at = [&](const Tensor& tensor, int64_t place) {
    Stored stored;
    std::memcpy(&stored, tensor.data.get() + place * sizeof stored, sizeof stored);
    return value_of(stored);
  };
  const int64_t count = found.element_count();
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t place = 0; place < count; ++place) {
    if (!are_close(at(found, place), at(expected, place), tolerance) && wrong++ == 0) first = place;
  }
  if (wrong == 0) return std::nullopt;
  return fmt::format("differs at index {}: found {}, expected {}; {} of {} elements differ",
                     describe(index_at(first, found.shape)), shown(at(found, first)),
                     shown(at(expected, first)), wrong, count);
}

}  // namespace

bool is_close(double found, double expected, Tolerance tolerance) {
  return are_close(found, expected, tolerance);
}

std::optional<std::string> difference(const Tensor& found, const Tensor& expected,
                                      Tolerance tolerance) {
  if (found.dtype != expected.dtype || found.shape != expected.shape) {
    return fmt::format("is {}, but {} is expected", describe(found), describe(expected));
  }
  const auto as = [&]<typename Number>(Number /*zero*/) {
    return compare_as<Number>(found, expected, tolerance, [](Number number) { return number; });
  };
  const auto small_float = [&](unsigned bits) { return small_float_value(found.dtype, bits); };
  switch (found.dtype) {
    case DType::Bool:
      return compare_as<uint8_t>(found, expected, tolerance,
                                 [](uint8_t byte) { return byte != 0; });
    case DType::Int8:
      return as(int8_t{});
    case DType::Int16:
      return as(int16_t{});
    case DType::Int32:
      return as(int32_t{});
    case DType::Int64:
      return as(int64_t{});
    case DType::UInt8:
      return as(uint8_t{});
    case DType::UInt16:
      return as(uint16_t{});
    case DType::UInt32:
      return as(uint32_t{});
    case DType::UInt64:
      return as(uint64_t{});
    case DType::Float32:
      return as(0.0F);
    case DType::Float64:
      return as(0.0);
    case DType::Float128:
      return as(0.0L);
    case DType::Complex64:
      return as(std::complex<float>());
    case DType::Complex128:
      return as(std::complex<double>());
    case DType::Complex256:
      return as(std::complex<long double>());
    case DType::Float16:
    case DType::BFloat16:
      return compare_as<uint16_t>(found, expected, tolerance, small_float);
    default:
      return compare_as<uint8_t>(found, expected, tolerance, small_float);
  }
}

}  // namespace rankrun::inline tensor
