#include "data/tensor/npy.h"

#include <algorithm>
#include <bit>
#include <optional>

#include <fmt/ranges.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "data/tensor/header_scanner.h"

namespace rankrun::inline tensor {
namespace {

static_assert(std::endian::native == std::endian::little);

bool read_boolean(HeaderScanner& scanner) {
  if (scanner.accept("True")) return true;
  if (!scanner.accept("False")) scanner.fail("True or False");
  return false;
}

Shape read_shape(HeaderScanner& scanner) {
  Shape shape;
  scanner.items("(", ")", [&] {
    shape.push_back(scanner.natural("an extent"));
    scanner.accept("L");  // Python 2 marked long integers.
  });
  return shape;
}

[[noreturn]] void refuse_array(std::string_view kind, std::string_view mend) {
  throw Error(Reason::BadInput, "it is {}, and only numbers and bool are supported; {}", kind,
              mend);
}

void read_descr(HeaderScanner& scanner, NpyLayout& layout) {
  if (scanner.accept("[")) refuse_array("a structured array", "save each field as its own record");
  const std::string_view descr = scanner.string();
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto is_kind = [&](std::string_view kinds) { return code.find_first_of(kinds) == 0; };
  if (is_kind("O")) {
    refuse_array("an object array", "convert it with astype(), or save ragged rows as records");
  }
  if (is_kind("SU")) refuse_array("a string array", "encode the text as integers");
  if (is_kind("Mm")) refuse_array("a datetime or timedelta array", "save its view('int64')");
  layout.is_opaque = code == "V1";
  const std::optional<DType> dtype = layout.is_opaque ? DType::UInt8 : dtype_with_code(code);
  if (!dtype) throw Error(Reason::BadInput, "its dtype {:?} is not supported", descr.substr(0, 24));
  layout.dtype = *dtype;
  layout.big_endian = descr.starts_with('>');
}

}  // namespace

DType stored_dtype(const NpyLayout& layout, std::string_view stated) {
  if (!layout.is_opaque) return layout.dtype;
  if (std::ranges::contains(kOpaqueDTypeNames, stated)) return dtype_named(stated).value();
  throw Error(Reason::BadInput,
              "it holds opaque bytes, as NumPy saves a float8 or an int4{}; state their dtype in "
              "spec.opaqueDtype, or with --dtype for split and join ({}), or use .safetensors, "
              "which names its dtypes",
              stated.empty() ? "" : fmt::format(", not {}", stated),
              fmt::join(kOpaqueDTypeNames, ", "));
}

void check_size(const NpyLayout& layout) {
  if (layout.shape.size() > kMaxDimensions) {
    throw Error(Reason::BadInput, "it has {} dimensions, and the limit is {}", layout.shape.size(),
                kMaxDimensions);
  }
  // As in NumPy, an empty array is held to the limit too, so that no stride can overflow.
  auto bytes = static_cast<int64_t>(size_of(layout.dtype));
  for (const int64_t extent : layout.shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      throw Error(Reason::BadInput, "the size of its shape {} overflows 64 bits",
                  printable(describe(layout.shape), 200));
    }
  }
}

NpyLayout parse_npy_dictionary(std::string_view text) {
  NpyLayout layout;
  std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
  HeaderScanner scanner(text);
  scanner.items("{", "}", [&] {
    const std::string_view key = scanner.string();
    if (std::erase(missing, key) == 0) {
      throw Error(Reason::BadInput, "the header has the unknown or repeated key {:?}",
                  key.substr(0, 24));
    }
    scanner.expect(":");
    if (key == "descr") read_descr(scanner, layout);
    if (key == "fortran_order") layout.fortran_order = read_boolean(scanner);
    if (key == "shape") layout.shape = read_shape(scanner);
  });
  scanner.expect_end();
  if (!missing.empty()) throw Error(Reason::BadInput, "the header has no key {:?}", missing[0]);
  check_size(layout);
  return layout;
}

std::string npy_header(DType dtype, const Shape& shape) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kPreambleBytes = 10;
  constexpr size_t kGrowthDigits = 21;  // NumPy leaves room for the first extent to grow in place.
  if (shape.size() > kMaxDimensions) {
    throw Error(Reason::FunctionError, "a tensor has {} dimensions, and a .npy record holds {}",
                shape.size(), kMaxDimensions);
  }
  const bool has_no_order = size_of(dtype) == 1 && type_code(dtype) != "V1";
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                 has_no_order ? '|' : '<', type_code(dtype), describe(shape));
  if (!shape.empty()) text.append(kGrowthDigits - fmt::formatted_size("{}", shape[0]), ' ');
  text.append(kAlignment - (kPreambleBytes + text.size() + 1) % kAlignment, ' ');
  text += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xFF),
                                          static_cast<char>(text.size() >> 8)};
  return std::string(kNpyMagic) + version_and_length + text;
}

}  // namespace rankrun::inline tensor
