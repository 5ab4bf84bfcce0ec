#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

#include "common/base/error.h"

namespace rankrun::inline tensor {

// Reads the tokens of a file's header, in Python or in JSON, without copying any. So a header costs
// no more memory than its text, whatever it holds. Throws BadInput for what it does not expect.
class HeaderScanner {
 public:
  explicit HeaderScanner(std::string_view text) : rest_(text) {}

  bool sees(std::string_view token) {
    skip_space();
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!sees(token)) return false;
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

  // What stands between two quotes, with its escapes as they are.
  std::string_view string() {
    if (!sees("\"") && !sees("'")) fail("a quoted string");
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) fail("a quoted string");
    return take(end + 1).substr(1, end - 1);
  }

  // A number or a name, such as -1.5e3 or null.
  std::string_view word() {
    skip_space();
    const size_t end = std::min(rest_.find_first_of(" \t\r\n,:[]{}\""), rest_.size());
    if (end == 0) fail("a value");
    return take(end);
  }

  // `noun` says what the number is, as in "an extent".
  int64_t natural(std::string_view noun) {
    skip_space();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) fail(fmt::format("{} from 0 to 2^63 - 1", noun));
    take(end - rest_.data());
    return value;
  }

  // Calls `item` for each member of a bracketed list, which may end with a comma.
  void items(std::string_view open, std::string_view close, const auto& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw Error(Reason::BadInput, "the header is malformed: expected {} at {:?}", expected,
                rest_.substr(0, 24));
  }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  void skip_space() {
    const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
    take(std::ranges::find_if_not(rest_, is_space) - rest_.begin());
  }

  std::string_view rest_;
};

}  // namespace rankrun::inline tensor
