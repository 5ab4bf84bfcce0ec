#pragma once

#include <string>

namespace rankrun::console {

inline constexpr int kSucceeded = 0;
inline constexpr int kFailed = 1;
inline constexpr int kInvalid = 2;  // The job, or the command line.

// A manifest as a command line names it. The path "-" is standard input.

// Throws InvalidSpec, naming the path, if it cannot be read.
std::string read_manifest_text(const std::string& path);

// Where its relative paths start. One that comes through a pipe has the working folder.
std::string folder_of_manifest(const std::string& path);

}  // namespace rankrun::console
