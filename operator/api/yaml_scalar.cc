#include "operator/api/yaml_scalar.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

namespace rankrun {
namespace {

constexpr auto kTrue = std::to_array<std::string_view>(
    {"y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"});
constexpr auto kFalse = std::to_array<std::string_view>(
    {"n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"});
constexpr auto kInfinite = std::to_array<std::string_view>({".inf", ".Inf", ".INF"});
constexpr auto kNotANumber = std::to_array<std::string_view>({".nan", ".NaN", ".NAN"});

template <typename Number, typename... Base>
std::optional<Number> parse_all(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

std::optional<uint64_t> parse_unsigned(std::string_view digits) {
  if (digits.size() < 2 || digits[0] != '0') return parse_all<uint64_t>(digits, 10);
  if (digits[1] == 'x' || digits[1] == 'X') return parse_all<uint64_t>(digits.substr(2), 16);
  if (digits[1] == 'o' || digits[1] == 'O') return parse_all<uint64_t>(digits.substr(2), 8);
  if (digits[1] == 'b' || digits[1] == 'B') return parse_all<uint64_t>(digits.substr(2), 2);
  return parse_all<uint64_t>(digits, 8);
}

// kubectl writes a whole float with no point, so that the API server reads an integer.
Json from_float(double number) {
  const bool whole = number == std::floor(number) && std::abs(number) < 0x1p63;
  return whole ? Json(static_cast<int64_t>(number)) : Json(number);
}

bool begins_number(std::string_view text) {
  return !text.empty() && (text[0] == '.' || (text[0] >= '0' && text[0] <= '9'));
}

}  // namespace

Json resolve_plain_scalar(std::string_view text) {
  if (std::ranges::contains(kTrue, text)) return true;
  if (std::ranges::contains(kFalse, text)) return false;
  if (std::ranges::contains(kNotANumber, text)) return NAN;

  const bool negative = text.starts_with('-');
  const bool has_sign = negative || text.starts_with('+');
  std::string digits(text.substr(has_sign ? 1 : 0));
  if (std::ranges::contains(kInfinite, digits)) return INFINITY;
  if (!has_sign && !begins_number(digits)) return text;
  std::erase(digits, '_');
  if (!begins_number(digits)) return text;

  if (const auto integer = parse_unsigned(digits)) {
    if (!negative) return *integer;
    if (*integer <= uint64_t{1} << 63) return static_cast<int64_t>(-*integer);
  }
  if (const auto real = parse_all<double>(digits)) return from_float(negative ? -*real : *real);
  return text;
}

}  // namespace rankrun
