#include "data/folders/patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <clocale>
#include <ranges>

namespace rankrun::folders {
namespace {

// A question mark stands for a character, whatever the process's locale is.
bool fits(const std::string& pattern, const std::string& name, int flags) {
  static locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t own = ::uselocale(utf8);
  const bool matches = ::fnmatch(pattern.c_str(), name.c_str(), flags) == 0;
  ::uselocale(own);
  return matches;
}

}  // namespace

Pattern::Pattern(std::string_view text, bool hides_dots)
    : parts_(text | std::views::split('/') | std::ranges::to<std::vector<std::string>>()),
      hides_dots_(hides_dots) {
  if (text == "**" || text.ends_with("/**")) parts_.emplace_back("*");
}

std::vector<bool> Pattern::follow(std::string_view path) const {
  std::vector<bool> reached(parts_.size() + 1);
  reached[0] = true;
  const auto pass_over_stars = [&] {
    for (size_t part = 0; part < parts_.size(); ++part) {
      if (reached[part] && parts_[part] == "**") reached[part + 1] = true;
    }
  };
  pass_over_stars();
  for (const auto piece : path | std::views::split('/')) {
    const std::string name(piece.begin(), piece.end());
    std::vector<bool> next(reached.size());
    for (size_t part = 0; part < parts_.size(); ++part) {
      if (!reached[part] || !fits(parts_[part], name, hides_dots_ ? FNM_PERIOD : 0)) continue;
      next[parts_[part] == "**" ? part : part + 1] = true;
    }
    reached = std::move(next);
    pass_over_stars();
  }
  return reached;
}

bool Pattern::matches(std::string_view path) const { return follow(path).back(); }

bool Pattern::reaches_into(std::string_view folder) const {
  const std::vector<bool> reached = follow(folder);
  return std::find(reached.begin(), reached.end() - 1, true) != reached.end() - 1;
}

IgnoreFile::IgnoreFile(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (const auto piece : text | std::views::split('\n')) {
    std::string_view line(piece);
    if (line.ends_with('\r')) line.remove_suffix(1);
    while (line.ends_with(' ') && !line.ends_with("\\ ")) line.remove_suffix(1);
    if (line.starts_with('#')) continue;
    const bool keeps = line.starts_with('!');
    if (keeps) line.remove_prefix(1);
    const bool only_folders = line.ends_with('/');
    if (only_folders) line.remove_suffix(1);
    if (line.empty()) continue;
    const std::string start = line.contains('/') ? "" : "**/";
    if (line.starts_with('/')) line.remove_prefix(1);
    lines_.push_back({{start + std::string(line), /*hides_dots=*/false}, !keeps, only_folders});
  }
}

void IgnoreFile::judge(std::string_view path, bool is_folder, bool& is_ignored) const {
  for (const auto& [pattern, ignores, only_folders] : lines_) {
    if (ignores != is_ignored && (is_folder || !only_folders) && pattern.matches(path)) {
      is_ignored = ignores;
    }
  }
}

}  // namespace rankrun::folders
