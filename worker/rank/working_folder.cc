#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "data/storage/archive.h"
#include "worker/rank/stages.h"

namespace rankrun::worker::rank {
namespace {

namespace fs = std::filesystem;

// An archive may have brought a link, which would lead a later file out of the folder.
fs::path place_within(const fs::path& folder, const std::string& path) {
  fs::path place = folder;
  for (const fs::path& part : fs::path(path).lexically_normal()) {
    if (part != ".") place /= part;
    if (fs::is_symlink(place)) {
      throw Error(Reason::BadInput, "its path {} leads through a symbolic link", path);
    }
  }
  return place;
}

// `home` is the folder's parent, where an archive lies until it is unpacked.
void bring(const storage::Uri& uri, const ExtraFile& file, const fs::path& folder,
           const fs::path& home) {
  if (!file.extract) {
    const fs::path path = place_within(folder, file.path.empty() ? file_name_of(uri) : file.path);
    fs::remove(path);  // A later file replaces an earlier one.
    return download(uri, path);
  }

  const fs::path destination = place_within(folder, file.path);
  fs::remove_all(home / "archive");
  const std::string archive = PodCache(home, 0).file(uri, "archive");
  try {
    storage::extract_archive(archive, destination);
  } catch (const Error& error) {
    throw error.within(uri.redacted());
  }
  fs::remove_all(home / "archive");
}

}  // namespace

void fill_working_folder(const Rank& rank, const Fetched& call) {
  const bool is_calls_own = call.has_own_files();
  if (call.files.empty() || (is_calls_own && call.is_rehearsal)) return;
  const std::string& home = is_calls_own ? call.scratch : rank.spec.pod.work_folder;
  PodCache(home, rank.placement.attempt).folder("files", [&](const std::string& draft) {
    fs::create_directory(draft);
    for (size_t index = 0; const auto& [file, source] : call.files) {
      try {
        storage::Uri uri = source.uri;
        if (is_calls_own && source.is_common) {
          uri = {rank.cache_for(call, source).file(uri, fmt::format("file-{}", index)), "/"};
        }
        bring(uri, file, draft, home);
      } catch (...) {
        throw current_error().within(fmt::format("spec.files[{}]", index));
      }
      ++index;
    }
  });
}

void enter_working_folder(const Rank& rank, const Fetched& call) {
  const bool is_calls_own = call.has_own_files();
  if (call.files.empty() || (is_calls_own && call.is_rehearsal)) return;
  // Its path is the same for all of a rank's calls, since Python remembers it.
  const std::string folder = (is_calls_own ? rank.scratch : rank.spec.pod.work_folder) + "/files";
  if (is_calls_own) {
    fs::remove_all(folder);
    fs::rename(call.scratch + "/files", folder);
  }
  fs::current_path(folder);
  ::setenv("PWD", folder.c_str(), 1);
  const char* python_path = std::getenv("PYTHONPATH");
  if (python_path != nullptr && std::string_view(python_path).starts_with(folder)) return;
  ::setenv("PYTHONPATH", (python_path == nullptr ? folder : folder + ':' + python_path).c_str(), 1);
}

}  // namespace rankrun::worker::rank
