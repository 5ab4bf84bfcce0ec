#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>

#include "operator/base/text.h"
#include "worker/storage/storage.h"

namespace rankrun::storage {
namespace {

constexpr std::string_view kSeparator = "://";

std::string scheme_of(std::string_view text) {
  const size_t end = text.find(kSeparator);
  if (end == 0 || end == std::string_view::npos || text.find('/') < end) return "";
  std::string scheme(text.substr(0, end));
  std::ranges::transform(scheme, scheme.begin(), [](unsigned char c) { return std::tolower(c); });
  return scheme;
}

// A "%" that begins no escape stays as it is, and so does "%00", which no path can hold.
std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    const bool escape = text[i] == '%' && i + 2 < text.size() &&
                        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2 &&
                        byte != 0;
    decoded += escape ? static_cast<char>(byte) : text[i];
    if (escape) i += 2;
  }
  return decoded;
}

std::string path_of_file_uri(std::string_view uri) {
  std::string_view path = uri.substr(uri.find(kSeparator) + kSeparator.size());
  if (path.starts_with("localhost/")) path.remove_prefix(path.find('/'));
  return percent_decoded(path);
}

}  // namespace

Uri::Uri(std::string_view text, std::string_view base_folder) : text_(text) {
  const std::string scheme = scheme_of(text);
  if (!scheme.empty() && scheme != "file") return;
  if (!scheme.empty()) text_ = path_of_file_uri(text);
  // A later ".." stays, since where it leads depends on symbolic links.
  std::filesystem::path folder(base_folder);
  while (text_.starts_with("./") || text_.starts_with("../")) {
    if (text_.starts_with("../")) folder = folder.parent_path();
    text_.erase(0, text_.find_first_not_of('/', text_.find('/')));
  }
  text_ = folder / text_;
}

std::string Uri::scheme() const {
  const std::string scheme = scheme_of(text_);
  return scheme.empty() ? "file" : scheme;
}

std::optional<std::string> Uri::local_path() const {
  return scheme() == "file" ? std::optional(text_) : std::nullopt;
}

std::string Uri::redacted() const { return local_path() ? text_ : redact_uri(text_); }

}  // namespace rankrun::storage
