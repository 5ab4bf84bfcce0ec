#include "worker/tensor/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

#include "operator/base/error.h"
#include "operator/base/text.h"

namespace rankrun {
namespace {

static_assert(std::endian::native == std::endian::little);

// Reads the few kinds of Python literal that a header holds.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("'{}'", token));
  }

  void expect_end() {
    skip_space();
    if (!rest_.empty()) fail("its end");
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) fail("a quoted string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) fail("True or False");
    return false;
  }

  Shape shape() {
    Shape shape;
    items("(", ")", [&] { shape.push_back(extent()); });
    return shape;
  }

  // Calls `item` for each member of a bracketed list, which may end with a comma.
  void items(std::string_view open, std::string_view close, auto item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

 private:
  int64_t extent() {
    skip_space();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) fail("an extent from 0 to 2^63 - 1");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2 marked long integers.
    return value;
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw Error(Reason::BadInput, "the header is malformed: expected {} at {:?}", expected,
                rest_.substr(0, 24));
  }

  std::string_view rest_;
};

[[noreturn]] void refuse_array(std::string_view kind, std::string_view mend) {
  throw Error(Reason::BadInput, "it is {}, and only numbers and bool are supported; {}", kind,
              mend);
}

void read_descr(Scanner& scanner, NpyLayout& layout) {
  if (scanner.accept("[")) refuse_array("a structured array", "save each field as its own record");
  const std::string_view descr = scanner.string();
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto is_kind = [&](std::string_view kinds) { return code.find_first_of(kinds) == 0; };
  if (is_kind("O")) {
    refuse_array("an object array", "convert it with astype(), or save ragged rows as records");
  }
  if (is_kind("SU")) refuse_array("a string array", "encode the text as integers");
  if (is_kind("Mm")) refuse_array("a datetime or timedelta array", "save its view('int64')");
  const std::optional<DType> dtype = dtype_with_code(code);
  if (!dtype) throw Error(Reason::BadInput, "its dtype {:?} is not supported", descr.substr(0, 24));
  layout.dtype = *dtype;
  layout.big_endian = descr.starts_with('>');
}

}  // namespace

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
  Scanner scanner(text);
  scanner.items("{", "}", [&] {
    const std::string_view key = scanner.string();
    if (std::erase(missing, key) == 0) {
      throw Error(Reason::BadInput, "the header has the unknown or repeated key {:?}",
                  key.substr(0, 24));
    }
    scanner.expect(":");
    if (key == "descr") read_descr(scanner, layout);
    if (key == "fortran_order") layout.fortran_order = scanner.boolean();
    if (key == "shape") layout.shape = scanner.shape();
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

}  // namespace rankrun
