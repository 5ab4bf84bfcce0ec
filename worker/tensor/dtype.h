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
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  Float8E8M0FNU,
};

// NumPy's name for it.
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

// Bytes in one element.
size_t size_of(DType dtype);

// NumPy's kind and size, such as "f4". NumPy stores bfloat16 as the opaque "V2" and a float8 as
// "V1", which reads as float8_e4m3fn; but float8_e5m2 as "f1", which it cannot load itself.
std::string_view type_code(DType dtype);
std::optional<DType> dtype_with_code(std::string_view code);

// Such as "F32". Empty for a dtype that .safetensors lacks.
std::string_view safetensors_code(DType dtype);
std::optional<DType> dtype_in_safetensors(std::string_view code);

}  // namespace rankrun
