#pragma once

#include <string>
#include <string_view>
#include <vector>

// Patterns for relative paths.
namespace rankrun::folders {

// With *, ? and [] within a name, and ** for any number of folders.
class Pattern {
 public:
  // As in a shell, no wildcard then matches the dot that begins a name.
  Pattern(std::string_view text, bool hides_dots);

  bool matches(std::string_view path) const;

  // Whether anything in that folder could match.
  bool reaches_into(std::string_view folder) const;

 private:
  // For each count of parts, whether so many can stand for the path.
  std::vector<bool> follow(std::string_view path) const;

  std::vector<std::string> parts_;
  bool hides_dots_;
};

// The lines of one .gitignore.
class IgnoreFile {
 public:
  explicit IgnoreFile(std::string_view text);

  // Sets `is_ignored` as the last line that matches says. The path starts at the file's folder.
  void judge(std::string_view path, bool is_folder, bool& is_ignored) const;

 private:
  struct Line {
    Pattern pattern;
    bool ignores;
    bool only_folders;
  };

  std::vector<Line> lines_;
};

}  // namespace rankrun::folders
