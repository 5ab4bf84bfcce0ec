#include "worker/supervisor/clearing.h"

#include <mntent.h>

#include <filesystem>
#include <memory>
#include <set>
#include <vector>

#include "common/base/error.h"

namespace rankrun::worker::supervisor {
namespace {

namespace fs = std::filesystem;

// A volume can be on the same device as the folder above it.
std::set<fs::path> mount_points() {
  const std::unique_ptr<FILE, decltype(&::endmntent)> table(::setmntent("/proc/self/mounts", "re"),
                                                            ::endmntent);
  if (!table) checked(-1, "list the mounts");
  std::set<fs::path> points;
  while (const mntent* entry = ::getmntent(table.get())) points.insert(entry->mnt_dir);
  return points;
}

void clear(const fs::path& folder, const std::set<fs::path>& mounts) {
  std::error_code ignored;
  const std::vector<fs::path> entries(fs::directory_iterator(folder, ignored), {});
  for (const fs::path& entry : entries) {
    if (mounts.contains(entry)) continue;
    if (fs::is_directory(fs::symlink_status(entry, ignored))) {
      fs::permissions(entry, fs::perms::owner_all, fs::perm_options::add, ignored);
      clear(entry, mounts);
    }
    fs::remove(entry, ignored);
  }
}

}  // namespace

void clear_folder(const std::string& path) { clear(fs::canonical(path), mount_points()); }

}  // namespace rankrun::worker::supervisor
