#pragma once

#include <filesystem>
#include <string>

#include "operator/base/plugin.h"

namespace rankrun {

// Unpacks a tar or zip file into `folder`, which it creates. Throws BadInput if the file is
// neither, or has an entry that would land outside.
inline void extract_archive(const std::string& path, const std::filesystem::path& folder) {
  using Extract = void(const std::string& path, const std::string& folder);
  std::filesystem::create_directories(folder);
  plugin_function<Extract>("archive", "rankrun_extract", Reason::SystemError)(
      path, std::filesystem::canonical(folder));
}

}  // namespace rankrun
