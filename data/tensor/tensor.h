#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/spec.h"

namespace rankrun::inline tensor {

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

// NumPy's kind and size, such as "f4". NumPy stores bfloat16 as the opaque "V2". It stores a float8
// as "V1", like many other types, so no dtype has that code. Only float8_e5m2 it stores as "f1",
// which it cannot load itself.
std::string_view type_code(DType dtype);
std::optional<DType> dtype_with_code(std::string_view code);

// Such as "F32". Empty for a dtype that .safetensors lacks.
std::string_view safetensors_code(DType dtype);
std::optional<DType> dtype_in_safetensors(std::string_view code);

using Shape = std::vector<int64_t>;

// Memory that is freed when its last owner goes.
using Buffer = std::shared_ptr<std::byte>;

// A dense, row-major tensor in native byte order. Copies share the data.
struct Tensor {
  DType dtype = DType::Float32;
  Shape shape;
  Buffer data;
  DeviceKind device = DeviceKind::Cpu;  // Whose memory `data` points into.

  int64_t element_count() const;
  size_t byte_count() const;
};

// Uninitialised host memory, aligned to at least 64 bytes and never null. Throws OutOfMemory.
Buffer allocate_host(size_t bytes);

// As NumPy prints it: "(2, 3)", "(5,)", "()".
std::string describe(const Shape& shape);

// "float32 (2, 3)"
std::string describe(const Tensor& tensor);

}  // namespace rankrun::inline tensor
