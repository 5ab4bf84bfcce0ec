#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "common/base/fd.h"

namespace rankrun::inline base {

// A URI fit for logs, status and reports: without its user, password, query and fragment. A bare
// path and a file:// URI have none of these, and "?" and "#" are part of an S3 key.
std::string redact_uri(std::string_view uri);

// Free text in which every http(s) URL is redacted.
std::string redact_text(std::string_view text);

// Valid UTF-8 of at most `limit` bytes. A longer text loses its middle.
std::string printable(std::string_view text, size_t limit);

// Valid UTF-8 that cannot steer a terminal: each control character but the newline and the tab is
// written as an escape.
std::string visible(std::string_view text);

// The candidate that `word` most probably misspells, if one is close.
std::optional<std::string> closest(std::string_view word, std::span<const std::string> candidates);

// With ASCII letters in lower case.
std::string lower(std::string_view text);

// Pointers into `strings` with a null at the end, as exec takes them.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

// "1 rank", "4 ranks".
std::string counted(long long count, std::string_view noun);

// "rank 2", or "ranks 0 to 5, 7". A long list is cut short.
std::string name_ranks(const std::vector<int>& ranks);

// The rules of a URI's text that validation, storage and the clients must agree on.

// What stands before "://", as written. Empty for a bare path.
std::string_view scheme_name_of(std::string_view uri);

// A "%" that begins no escape stays as it is, and so does "%00", which no path can hold.
std::string percent_decoded(std::string_view text);

// "host:port", with an IPv6 address in brackets.
std::string endpoint_of(std::string_view host, std::string_view port);

// Writes "rankrun: <text>" to stderr in one piece, since several processes may share it.
template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  const std::string text = fmt::format(format, std::forward<Args>(args)...);
  std::ignore = write_all(STDERR_FILENO, "rankrun: " + visible(text) + '\n');
}

// The text of any of nlohmann's JSON types. Malformed UTF-8, on which dump() throws, is replaced.
template <typename AnyJson>
std::string json_text(const AnyJson& json, int indent = -1) {
  return json.dump(indent, ' ', false, AnyJson::error_handler_t::replace);
}

}  // namespace rankrun::inline base
