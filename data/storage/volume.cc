#include "data/storage/volume.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <optional>
#include <unordered_set>

#include "common/base/crypto.h"
#include "common/base/error.h"

namespace rankrun::storage {
namespace {

constexpr int kMostLinks = 40;
constexpr int kLookupsBeforeListing = 256;
constexpr size_t kMostFolders = 4096;

// None if the folder cannot be listed.
std::optional<std::unordered_set<std::string>> links_in(const std::string& folder) {
  std::unordered_set<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code gone;
    if (entry->is_symlink(gone)) names.insert(entry->path().filename());
  }
  return error ? std::nullopt : std::optional(std::move(names));
}

constexpr std::string_view kMountedBucket = "If it is a mounted bucket, use its s3:// URI";

// A new name, which the cleanup takes for that of staging.
std::string announce_trial(const std::filesystem::path& folder, const Writer& writer) {
  std::string path = folder / (".rankrun-" + random_hex(16));
  writer.on_staging({path, "/"}, path);
  return path;
}

std::filesystem::path nearest_folder(const Uri& file) {
  std::filesystem::path folder = std::filesystem::path(Links().follow(file.text())).parent_path();
  std::error_code missing;
  while (folder.has_relative_path() && !std::filesystem::is_directory(folder, missing)) {
    folder = folder.parent_path();
  }
  return folder;
}

}  // namespace

struct Links::Folder {
  std::string path;  // Without links or a last slash, so the root's is empty.
  std::string identity;
  bool exists = true;
  std::atomic<int64_t> lookups = 0;
  std::once_flag listed;
  std::optional<std::unordered_set<std::string>> links;

  // Where the name leads, or "" if it is no link.
  std::string read_link(const std::string& name) {
    if (!exists) return "";
    if (++lookups > kLookupsBeforeListing) {
      std::call_once(listed, [this] { links = links_in(path + '/'); });
      if (links && !links->contains(name)) return "";
    }
    std::error_code not_a_link;
    return std::filesystem::read_symlink(path + '/' + name, not_a_link);
  }
};

// A name that is no link, or with no name the folder itself.
struct Links::Place {
  std::shared_ptr<Folder> folder;
  std::string name;
};

// NOLINTBEGIN(misc-no-recursion): each step shortens the path or uses up a link.
Links::Place Links::locate(const std::string& path, int& links_left) {
  const size_t slash = path.rfind('/');
  std::shared_ptr<Folder> folder = folder_at(path.substr(0, slash), links_left);
  std::string name = path.substr(slash + 1);
  if (name.empty() || name == ".") return {std::move(folder), ""};
  if (name == "..") {
    return {folder_at(folder->path.substr(0, folder->path.rfind('/')), links_left), ""};
  }
  const std::string target = folder->read_link(name);
  if (target.empty() || --links_left < 0) return {std::move(folder), std::move(name)};
  return locate(target.starts_with('/') ? target : folder->path + '/' + target, links_left);
}

std::shared_ptr<Links::Folder> Links::folder_at(const std::string& path, int& links_left) {
  if (const std::lock_guard lock(mutex_); folders_.contains(path)) return folders_.at(path);

  const Place place = path.empty() ? Place{} : locate(path, links_left);
  if (place.folder && place.name.empty()) return place.folder;
  auto folder = std::make_shared<Folder>();
  if (place.folder) {
    folder->path = place.folder->path + '/' + place.name;
    folder->identity = place.folder->identity + '/' + place.name;
    folder->exists = place.folder->exists;
  }
  struct stat status{};
  folder->exists = folder->exists && ::stat((folder->path + '/').c_str(), &status) == 0;
  if (folder->exists) folder->identity = fmt::format("{}:{}", status.st_dev, status.st_ino);

  const std::lock_guard lock(mutex_);
  if (folders_.size() >= kMostFolders) {
    std::erase_if(folders_,
                  [](const auto& each) { return each.second->lookups <= kLookupsBeforeListing; });
    if (folders_.size() >= kMostFolders / 2) folders_.clear();
  }
  return folders_.try_emplace(path, std::move(folder)).first->second;
}
// NOLINTEND(misc-no-recursion)

std::string Links::follow(const std::string& path) {
  int links_left = kMostLinks;
  const auto [folder, name] = locate(path, links_left);
  return name.empty() && !folder->path.empty() ? folder->path : folder->path + '/' + name;
}

std::string Links::identity(const std::string& path) {
  int links_left = kMostLinks;
  const auto [folder, name] = locate(path, links_left);
  return folder->identity + '/' + name;
}

TrialFile::TrialFile(const Uri& file, const Writer& writer)
    : file_(file),
      writer_(writer),
      path_(announce_trial(nearest_folder(file), writer)),
      open_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE)) {
  if (open_) return;
  const int code = errno;
  const bool is_denied = code == EACCES || code == EPERM || code == EROFS;
  throw Error(is_denied ? Reason::AccessDenied : Reason::StorageError, "cannot write {}: {}",
              file.text(), errno_text(code));
}

TrialFile::~TrialFile() {
  open_ = Fd();
  ::unlink(path_.c_str());
}

void TrialFile::try_publishing() {
  open_ = Fd();
  std::string renamed = announce_trial(std::filesystem::path(path_).parent_path(), writer_);
  if (::rename(path_.c_str(), renamed.c_str()) != 0) {
    const std::string cause = errno_text();
    throw Error(Reason::StorageError, "cannot write {}: its volume cannot rename a file: {}. {}",
                file_.text(), cause, kMountedBucket);
  }
  path_ = std::move(renamed);
}

void TrialFile::try_sharing(const Uri& file, const std::string& path) {
  if (Fd(::open(path.c_str(), O_WRONLY | O_CLOEXEC))) return;
  const std::string cause = errno_text();
  throw Error(Reason::StorageError,
              "cannot write {}: this pod cannot open a file that pod 0 is writing there: {}. All "
              "pods must share the volume. {}",
              file.text(), cause, kMountedBucket);
}

}  // namespace rankrun::storage
