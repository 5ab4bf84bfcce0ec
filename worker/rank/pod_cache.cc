#include "worker/rank/pod_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <memory>
#include <vector>

#include "common/api/uri_syntax.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "data/folders/listing.h"
#include "data/storage/copy.h"

namespace rankrun::worker::rank {
namespace {

namespace fs = std::filesystem;

// Large enough for storage to read it over several connections.
constexpr uint64_t kBlockBytes = 64 << 20;

Error cannot(std::string_view action, const std::string& path) {
  return {Reason::StorageError, "cannot {} {}: {}", action, path, errno_text()};
}

Fd open_file(const std::string& path, int flags) {
  Fd file(::open(path.c_str(), flags | O_CLOEXEC, 0700));
  if (!file) throw cannot("open", path);
  return file;
}

// What changes when a file is written to, replaced or removed.
std::string stamp_of(const fs::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return "absent";
  if (S_ISDIR(status.st_mode)) return "folder";
  return fmt::format("{} {} {} {}.{}", status.st_ino, status.st_mode, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

// The list holds each path within the folder and its stamp, each ended by a NUL.
void write_list(const fs::path& folder, const std::string& list) {
  std::ofstream file(list);
  for (const fs::path& path : fs::recursive_directory_iterator(folder)) {
    file << path.lexically_relative(folder).string() << '\0' << stamp_of(path) << '\0';
  }
  file.close();
  if (!file) throw Error(Reason::StorageError, "cannot write {}: {}", list, errno_text());
}

std::map<std::string, std::string> read_list(const std::string& list) {
  std::ifstream file(list);
  std::map<std::string, std::string> stamps;
  for (std::string path; std::getline(file, path, '\0');) std::getline(file, stamps[path], '\0');
  return stamps;
}

bool is_as_listed(const fs::path& folder, const std::string& list) {
  return fs::exists(list) && std::ranges::all_of(read_list(list), [&](const auto& each) {
           return stamp_of(folder / each.first) == each.second;
         });
}

void move_over(const fs::path& from, const fs::path& to) {
  if (fs::is_directory(fs::symlink_status(from)) && fs::is_directory(fs::symlink_status(to))) {
    const std::vector<fs::path> entries(fs::directory_iterator(from), fs::directory_iterator{});
    for (const fs::path& entry : entries) move_over(entry, to / entry.filename());
    fs::remove(from);
  } else {
    fs::remove_all(to);
    fs::rename(from, to);
  }
}

Fd create(const std::string& path) {
  Fd file(::open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file) throw Error(Reason::StorageError, "cannot create {}: {}", path, errno_text());
  return file;
}

}  // namespace

std::string file_name_of(const storage::Uri& uri) {
  const std::string name = fs::path(uri.redacted()).filename();
  return name.empty() || name == "." || name == ".." ? "file" : name;
}

void download(const storage::Uri& uri, const std::string& path) {
  const auto source = storage::open(uri);
  fs::create_directories(fs::path(path).parent_path());
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  const Buffer block = allocate_host(std::min(source->size(), kBlockBytes));
  for (uint64_t offset = 0; offset < source->size(); offset += kBlockBytes) {
    const size_t count = std::min(source->size() - offset, kBlockBytes);
    source->read(offset, {block.get(), count});
    if (!write_all(file.get(), {reinterpret_cast<char*>(block.get()), count})) {
      throw cannot("write", path);
    }
  }
}

void download(const storage::Uri& folder, const std::vector<storage::Entry>& files,
              const std::string& path) {
  for (const storage::Entry& file : files) {
    if (std::ranges::binary_search(files, fs::path(file.name).parent_path().string(), {},
                                   &storage::Entry::name)) {
      throw Error(Reason::BadInput, "{}{} is in a folder that has the name of a file",
                  folder.redacted(), file.name);
    }
  }
  storage::for_each_file(files, [&](size_t index) {
    download(folder.below(files[index].name), path + '/' + files[index].name);
  });
}

Tensor map_file(const std::string& path, bool writable) {
  const Fd file = open_file(path, O_RDONLY);
  const auto size = static_cast<int64_t>(fs::file_size(path));
  if (size == 0) return {.dtype = DType::UInt8, .shape = {0}, .data = allocate_host(0)};
  void* bytes = ::mmap(nullptr, size, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_PRIVATE,
                       file.get(), 0);
  if (bytes == MAP_FAILED) throw cannot("map", path);
  return {.dtype = DType::UInt8,
          .shape = {size},
          .data = {static_cast<std::byte*>(bytes), [size](void* data) { ::munmap(data, size); }}};
}

std::string PodCache::folder(const std::string& name,
                             const std::function<void(const std::string&)>& make) const {
  std::string path = fs::path(work_folder_) / name;
  const Fd lock = create(path + ".lock");
  checked(TEMP_FAILURE_RETRY(::flock(lock.get(), LOCK_EX)), "lock " + path);
  // Closing would not release it if the function has forked meanwhile.
  const std::unique_ptr<const Fd, void (*)(const Fd*)> held(
      &lock, [](const Fd* file) { ::flock(file->get(), LOCK_UN); });

  // Once one rank has the folder, that rank may be changing it.
  const std::string in_use = fmt::format("{}.attempt-{}", path, attempt_);
  const std::string list = path + ".list";
  if (!fs::exists(path) || !(fs::exists(in_use) || is_as_listed(path, list))) {
    const std::string draft = path + ".draft";
    fs::remove(list);
    fs::remove_all(draft);
    make(draft);
    write_list(draft, draft + ".list");
    move_over(draft, path);
    fs::rename(draft + ".list", list);
  }
  create(in_use);
  return path;
}

std::function<bool(const std::string&)> PodCache::as_made(const std::string& name) const {
  const fs::path folder = fs::path(work_folder_) / name;
  return [folder, stamps = read_list(folder.string() + ".list")](const std::string& path) {
    return stamps.contains(path) && stamps.at(path) == stamp_of(folder / path);
  };
}

std::string PodCache::file(const storage::Uri& uri, const std::string& name) const {
  if (is_folder(uri.text()) && uri.local_path()) {
    if (::access(uri.text().c_str(), R_OK | X_OK) != 0) {
      const int code = errno;
      throw Error(code == EACCES ? Reason::AccessDenied : Reason::BadInput, "cannot read {}: {}",
                  uri.text(), errno_text(code));
    }
    return fs::path(uri.text()).parent_path();
  }
  if (is_folder(uri.text())) {
    const std::string own_name = folders::path_of_folder({}, uri.text());
    const auto make = [&](const std::string& draft) {
      download(uri, folders::list_files(uri), draft + '/' + own_name);
    };
    return folder(name, make) + (own_name == "." ? "" : '/' + own_name);
  }
  if (const auto path = uri.local_path()) {
    storage::open(uri);
    return *path;
  }
  const fs::path file_name = file_name_of(uri);
  return folder(name, [&](const std::string& draft) { download(uri, draft / file_name); }) /
         file_name;
}

}  // namespace rankrun::worker::rank
