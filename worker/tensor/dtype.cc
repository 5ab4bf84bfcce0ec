#include "worker/tensor/dtype.h"

#include <algorithm>
#include <array>

namespace rankrun {
namespace {

struct Row {
  DType dtype;
  std::string_view name;
  std::string_view code;
  size_t size;
};

constexpr auto kDTypes = std::to_array<Row>({
    {DType::Bool, "bool", "b1", 1},
    {DType::Int8, "int8", "i1", 1},
    {DType::Int16, "int16", "i2", 2},
    {DType::Int32, "int32", "i4", 4},
    {DType::Int64, "int64", "i8", 8},
    {DType::UInt8, "uint8", "u1", 1},
    {DType::UInt16, "uint16", "u2", 2},
    {DType::UInt32, "uint32", "u4", 4},
    {DType::UInt64, "uint64", "u8", 8},
    {DType::Float16, "float16", "f2", 2},
    {DType::BFloat16, "bfloat16", "V2", 2},
    {DType::Float32, "float32", "f4", 4},
    {DType::Float64, "float64", "f8", 8},
    {DType::Float128, "float128", "f16", 16},
    {DType::Complex64, "complex64", "c8", 8},
    {DType::Complex128, "complex128", "c16", 16},
    {DType::Complex256, "complex256", "c32", 32},
});

const Row& row_of(DType dtype) { return *std::ranges::find(kDTypes, dtype, &Row::dtype); }

}  // namespace

std::string_view name_of(DType dtype) { return row_of(dtype).name; }

size_t size_of(DType dtype) { return row_of(dtype).size; }

std::string_view type_code(DType dtype) { return row_of(dtype).code; }

std::optional<DType> dtype_with_code(std::string_view code) {
  const auto* row = std::ranges::find(kDTypes, code, &Row::code);
  return row == kDTypes.end() ? std::nullopt : std::optional(row->dtype);
}

}  // namespace rankrun
