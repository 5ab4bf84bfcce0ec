#include <filesystem>

#include "cli/console/command.h"
#include "common/api/limits.h"
#include "common/base/error.h"
#include "common/base/fd.h"

namespace rankrun::console {

std::string read_manifest_text(const std::string& path) try {
  return read_file(path == "-" ? "/dev/stdin" : path, kMaxManifestBytes);
} catch (const Error& error) {
  throw Error(Reason::InvalidSpec, "{}", error.what());
}

std::string folder_of_manifest(const std::string& path) {
  namespace fs = std::filesystem;
  if (path == "-" || path.starts_with("/dev/")) return fs::current_path();
  return fs::weakly_canonical(fs::absolute(path).parent_path());
}

}  // namespace rankrun::console
