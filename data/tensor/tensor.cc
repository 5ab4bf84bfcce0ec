#include "data/tensor/tensor.h"

#include <fmt/ranges.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>

#include "common/base/error.h"

namespace rankrun::inline tensor {
namespace {

struct Row {
  DType dtype;
  std::string_view name;
  std::string_view code;
  size_t size;
  std::string_view in_safetensors;
};

constexpr auto kDTypes = std::to_array<Row>({
    {DType::Bool, "bool", "b1", 1, "BOOL"},
    {DType::Int8, "int8", "i1", 1, "I8"},
    {DType::Int16, "int16", "i2", 2, "I16"},
    {DType::Int32, "int32", "i4", 4, "I32"},
    {DType::Int64, "int64", "i8", 8, "I64"},
    {DType::UInt8, "uint8", "u1", 1, "U8"},
    {DType::UInt16, "uint16", "u2", 2, "U16"},
    {DType::UInt32, "uint32", "u4", 4, "U32"},
    {DType::UInt64, "uint64", "u8", 8, "U64"},
    {DType::Float16, "float16", "f2", 2, "F16"},
    {DType::BFloat16, "bfloat16", "V2", 2, "BF16"},
    {DType::Float32, "float32", "f4", 4, "F32"},
    {DType::Float64, "float64", "f8", 8, "F64"},
    {DType::Float128, "float128", "f16", 16, ""},
    {DType::Complex64, "complex64", "c8", 8, "C64"},
    {DType::Complex128, "complex128", "c16", 16, ""},
    {DType::Complex256, "complex256", "c32", 32, ""},
    {DType::Float8E4M3FN, "float8_e4m3fn", "V1", 1, "F8_E4M3"},
    {DType::Float8E4M3FNUZ, "float8_e4m3fnuz", "V1", 1, "F8_E4M3FNUZ"},
    {DType::Float8E5M2, "float8_e5m2", "V1", 1, "F8_E5M2"},
    {DType::Float8E5M2FNUZ, "float8_e5m2fnuz", "V1", 1, "F8_E5M2FNUZ"},
    {DType::Float8E8M0FNU, "float8_e8m0fnu", "V1", 1, "F8_E8M0"},
});

static_assert(std::ranges::is_sorted(kDTypes, {}, &Row::dtype) &&
              std::to_underlying(kDTypes.back().dtype) + 1 == kDTypes.size());

const Row& row_of(DType dtype) { return kDTypes.at(std::to_underlying(dtype)); }

std::optional<DType> dtype_whose(std::string_view Row::* column, std::string_view text) {
  const auto* row = std::ranges::find(kDTypes, text, column);
  return row == kDTypes.end() || text.empty() ? std::nullopt : std::optional(row->dtype);
}

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

}  // namespace

std::string_view name_of(DType dtype) { return row_of(dtype).name; }

size_t size_of(DType dtype) { return row_of(dtype).size; }

std::string_view type_code(DType dtype) { return row_of(dtype).code; }

std::optional<DType> dtype_with_code(std::string_view code) {
  if (code == "V1") return std::nullopt;
  return code == "f1" ? DType::Float8E5M2 : dtype_whose(&Row::code, code);
}

std::optional<DType> dtype_named(std::string_view name) { return dtype_whose(&Row::name, name); }

std::string_view safetensors_code(DType dtype) { return row_of(dtype).in_safetensors; }

std::optional<DType> dtype_in_safetensors(std::string_view code) {
  return dtype_whose(&Row::in_safetensors, code);
}

int64_t Tensor::element_count() const {
  return std::ranges::fold_left(shape, int64_t{1}, std::multiplies());
}

size_t Tensor::byte_count() const { return element_count() * size_of(dtype); }

Buffer allocate_host(size_t bytes) {
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (::posix_memalign(&memory, huge ? kHugePage : kCacheLine, std::max<size_t>(bytes, 1)) != 0) {
    throw Error(Reason::OutOfMemory, "cannot allocate {} bytes of host memory", bytes);
  }
  // One page fault for each 2 MiB instead of 512. A kernel without huge pages declines, harmlessly.
  if (huge) ::madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

std::string describe(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::string describe(const Tensor& tensor) {
  return fmt::format("{} {}", name_of(tensor.dtype), describe(tensor.shape));
}

}  // namespace rankrun::inline tensor
