#include <filesystem>

#include "common/base/text.h"
#include "data/storage/storage.h"

namespace rankrun::storage {
namespace {

constexpr std::string_view kSeparator = "://";

std::string path_of_file_uri(std::string_view uri) {
  std::string_view path = uri.substr(uri.find(kSeparator) + kSeparator.size());
  if (path.starts_with("localhost/")) path.remove_prefix(path.find('/'));
  return percent_decoded(path);
}

}  // namespace

Uri::Uri(std::string_view text, std::string_view base_folder) : text_(text) {
  const std::string scheme = lower(scheme_name_of(text));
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
  const std::string scheme = lower(scheme_name_of(text_));
  return scheme.empty() ? "file" : scheme;
}

std::optional<std::string> Uri::local_path() const {
  return scheme() == "file" ? std::optional(text_) : std::nullopt;
}

std::string Uri::redacted() const { return local_path() ? text_ : redact_uri(text_); }

Uri Uri::below(std::string_view name) const {
  Uri file = *this;
  file.text_ += name;
  return file;
}

Uri from_here(std::string_view text) { return {text, std::filesystem::current_path().string()}; }

}  // namespace rankrun::storage
