#include "worker/rank/working_folder.h"

#include <cstdlib>
#include <filesystem>

#include "operator/api/uris.h"
#include "worker/rank/local_files.h"
#include "worker/rank/pod_cache.h"
#include "worker/storage/archive.h"

namespace rankrun {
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

void bring(const Setup& setup, const PodCache& cache, const ExtraFile& file,
           const fs::path& folder) {
  const storage::Uri uri(shared_uri(setup.job, file.uri), setup.base_folder);
  if (!file.extract) {
    const fs::path path = place_within(folder, file.path.empty() ? file_name_of(uri) : file.path);
    fs::remove(path);  // A later file replaces an earlier one.
    return download(uri, path);
  }

  const fs::path destination = place_within(folder, file.path);
  const std::string archive = cache.file(uri, "archive");
  try {
    extract_archive(archive, destination);
  } catch (const Error& error) {
    throw error.within(uri.redacted());
  }
  fs::remove_all(fs::path(setup.work_folder) / "archive");
}

}  // namespace

void enter_working_folder(const Setup& setup, int attempt) {
  const std::vector<ExtraFile>& files = setup.job.spec.files;
  if (files.empty()) return;
  const PodCache cache(setup.work_folder, attempt);
  const std::string folder = cache.folder("files", [&](const std::string& draft) {
    fs::remove_all(fs::path(setup.work_folder) / "archive");
    fs::create_directory(draft);
    for (size_t index = 0; index < files.size(); ++index) {
      try {
        bring(setup, cache, files[index], draft);
      } catch (...) {
        throw current_error().within(fmt::format("spec.files[{}]", index));
      }
    }
  });
  fs::current_path(folder);
  ::setenv("PWD", folder.c_str(), 1);
  const char* python_path = std::getenv("PYTHONPATH");
  ::setenv("PYTHONPATH", (python_path == nullptr ? folder : folder + ':' + python_path).c_str(), 1);
}

}  // namespace rankrun
