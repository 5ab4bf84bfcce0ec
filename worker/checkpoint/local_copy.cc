#include "worker/checkpoint/local_copy.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <ranges>
#include <set>
#include <thread>

#include "common/api/limits.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/threads.h"
#include "data/folders/listing.h"
#include "data/storage/copy.h"

namespace rankrun::worker::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr size_t kThreads = 8;

int64_t nanoseconds(const timespec& time) { return (time.tv_sec * 1'000'000'000) + time.tv_nsec; }

// Files get their times from a clock that moves in steps, so a write within the same step would
// not show.
void await_next_step() {
  timespec start{};
  timespec step{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &start);
  do {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    ::clock_gettime(CLOCK_REALTIME_COARSE, &step);
  } while (nanoseconds(step) == nanoseconds(start));
}

// Where the filesystem can, the two share their blocks until one is written.
void replace_with_copy(const std::string& from, const std::string& to) {
  fs::remove(to);
  fs::copy_file(from, to);
}

}  // namespace

LocalCopy::LocalCopy(std::string folder) : folder_(std::move(folder)) {
  std::signal(SIGIO, SIG_IGN);  // For a lease that is broken.
  fs::create_directories(copies_);
}

LocalCopy::Stamp LocalCopy::stamp_of(const std::string& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  ::fstat(file.get(), &status);
  // The kernel refuses a lease on a file that anyone has open for writing.
  return {{static_cast<int64_t>(status.st_ino), status.st_size, nanoseconds(status.st_mtim),
           nanoseconds(status.st_ctim)},
          ::fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0};
}

uint64_t LocalCopy::restore(const Manifest& manifest, const Repository& repository) {
  fs::remove_all(folder_);
  fs::create_directory(folder_);
  keep_only(manifest);
  std::map<std::string, File> by_content;
  for (const File& file : manifest.files | std::views::values) by_content[file.sha256] = file;
  const auto contents = by_content | std::views::values | std::ranges::to<std::vector>();
  std::atomic<uint64_t> fetched = 0;
  storage::for_each_file(contents, [&](size_t index) {
    const File& file = contents[index];
    const std::string path = path_of(file.sha256);
    if (fs::exists(path) && sha256_of(path) == file.sha256) return;
    fs::remove(path);
    repository.fetch(file, path);
    fetched += file.size;
  });

  seen_.clear();
  for (const auto& [name, file] : manifest.files) {
    const fs::path path = fs::path(folder_) / name;
    fs::create_directories(path.parent_path());
    replace_with_copy(path_of(file.sha256), path);
    seen_[name] = {stamp_of(path), file.sha256};
  }
  if (!seen_.empty()) await_next_step();
  return fetched;
}

// With a folder goes what other pods have put into it.
void LocalCopy::note_removal(const std::string& name) {
  for (size_t slash = 0; (slash = name.find('/', slash + 1)) != std::string::npos;) {
    const std::string folder = name.substr(0, slash + 1);
    if (fs::is_directory(folder_ + '/' + folder)) continue;
    if (removed_.empty() || removed_.back() != folder) removed_.push_back(folder);
    return;
  }
  removed_.push_back(name);
}

void LocalCopy::copy(const Manifest& last) {
  const storage::Uri folder(folder_ + '/', "/");
  std::map<std::string, uint64_t> present;
  fs::create_directory(folder_);
  storage::list(folder, [&](const storage::Entry& file) {
    folders::check_name(folder, file.name);
    if (present.size() == kMaxFolderFiles) {
      throw Error(Reason::BadModule, "it has more than {} files", kMaxFolderFiles);
    }
    present[file.name] = file.size;
  });
  std::erase_if(seen_, [&](const auto& entry) {
    if (!present.contains(entry.first)) note_removal(entry.first);
    return !present.contains(entry.first);
  });

  for (const auto& [name, size] : present) {
    fs::path path = fs::path(folder_) / name;
    const Stamp stamp = stamp_of(path);
    const auto seen = seen_.find(name);
    if (seen == seen_.end() || !seen->second.stamp.is_sure ||
        seen->second.stamp.fields != stamp.fields) {
      drafts_.push_back({name, size, stamp, fmt::format("{}/draft-{}", copies_, drafts_.size())});
    } else if (!last.files.contains(name)) {
      seen_.erase(seen);
      // Never through a link, which may lead anywhere.
      if (fs::weakly_canonical(path.parent_path()) != (fs::canonical(folder_) / name).parent_path())
        continue;
      for (std::error_code is_in_use; path != folder_ && fs::remove(path, is_in_use);)
        path = path.parent_path();
    }
  }
  on_threads(kThreads, drafts_.size(), [this](size_t index) {
    replace_with_copy(folder_ + '/' + drafts_[index].name, drafts_[index].path);
  });
  await_next_step();
}

Changes LocalCopy::changes() {
  std::vector<File> files(drafts_.size());
  on_threads(kThreads, drafts_.size(), [&](size_t index) {
    const std::string& path = drafts_[index].path;
    files[index] = {fs::file_size(path), sha256_of(path)};
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write, fs::perm_options::add);
    fs::rename(path, path_of(files[index].sha256));
  });
  Changes changes{.removed = std::exchange(removed_, {})};
  for (size_t index = 0; const Draft& draft : std::exchange(drafts_, {})) {
    const File& file = files[index++];
    const Seen earlier = std::exchange(seen_[draft.name], {draft.stamp, file.sha256});
    if (earlier.sha256 != file.sha256 || earlier.stamp.fields != draft.stamp.fields) {
      changes.written[draft.name] = file;
    }
  }
  return changes;
}

void LocalCopy::keep_only(const Manifest& manifest) const {
  std::set<std::string> needed;
  for (const File& file : manifest.files | std::views::values) needed.insert(file.sha256);
  for (const fs::path& copy : fs::directory_iterator(copies_)) {
    if (!needed.contains(copy.filename())) fs::remove(copy);
  }
}

}  // namespace rankrun::worker::checkpoint
