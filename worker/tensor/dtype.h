#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace rankrun {

enum class DType {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Float128,  // The platform's long double, as NumPy has it.
  Complex64,
  Complex128,
  Complex256,
};

// NumPy's name for it.
std::string_view name_of(DType dtype);

// Bytes in one element.
size_t size_of(DType dtype);

// NumPy's kind and size, such as "f4". NumPy has no bfloat16, and stores it as the opaque "V2".
std::string_view type_code(DType dtype);
std::optional<DType> dtype_with_code(std::string_view code);

}  // namespace rankrun
