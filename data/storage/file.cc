// Files. Staging is a hidden file beside the target, and publishing renames it.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "common/base/crypto.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "data/storage/scheme.h"

namespace rankrun::storage {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStagingPrefix = ".rankrun-";

[[noreturn]] void fail(int code = errno) {
  Reason reason = Reason::StorageError;
  if (code == ENOENT || code == ENOTDIR || code == ELOOP || code == ENAMETOOLONG) {
    reason = Reason::BadInput;
  }
  if (code == EACCES || code == EPERM || code == EROFS) reason = Reason::AccessDenied;
  throw Error(reason, "{}", errno_text(code));
}

void require_regular(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) {
    throw Error(Reason::BadInput, "it is a folder, not a file; a folder's URI ends in a slash");
  }
  if (!S_ISREG(status.st_mode)) {
    throw Error(Reason::BadInput, "it is a device, pipe or socket, not a regular file");
  }
}

// The file that writing to the URI replaces. A symbolic link leads to it, even a dangling one.
fs::path target_of(const Uri& uri) {
  constexpr int kMaxLinks = 40;
  fs::path path = uri.text();
  if (!path.has_filename()) throw Error(Reason::BadInput, "it is a folder, not a file");
  for (int links = 0; links <= kMaxLinks; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
  fail(ELOOP);
}

// The permissions of the target, if it exists. Nothing but a regular file is ever replaced.
std::optional<mode_t> mode_of_replaceable(const fs::path& target) {
  struct stat status{};
  if (::stat(target.c_str(), &status) != 0) {
    if (errno != ENOENT) fail();
    return std::nullopt;
  }
  require_regular(status);
  return status.st_mode & ACCESSPERMS;
}

// Its length does not depend on the target's name, which may already be as long as a name can be.
fs::path staging_of(const fs::path& target, std::string_view job_uid, int attempt) {
  const std::string digest = sha256(fmt::format("{}/{}", job_uid, target.filename().string()));
  return target.parent_path() / fmt::format("{}{:.32}-{}", kStagingPrefix, digest, attempt);
}

void unlink_if_present(const fs::path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT && errno != ENOTDIR) fail();
}

// Makes a change of names last. Some filesystems cannot sync a folder, and the change stands
// anyway.
void sync_folder_of(const fs::path& path) {
  const Fd folder(::open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder && ::fsync(folder.get()) != 0 && errno != EINVAL && errno != ENOTSUP) fail();
}

// Whoever may write beside a folder of markers may write in it. The removal of the last marker can
// take it away at any moment.
Fd create_marker(const fs::path& path) {
  constexpr int kMostTries = 100;
  const fs::path folder = path.parent_path();
  for (int tries = 1;; ++tries) {
    Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE));
    if (file) return file;
    if ((errno != ENOENT && errno != ESTALE) || tries == kMostTries) fail();
    std::error_code error;
    fs::create_directories(folder.parent_path(), error);
    if (error) fail(error.value());
    if (::mkdir(folder.c_str(), ACCESSPERMS) != 0 && errno != EEXIST) fail();
    const fs::perms around = fs::status(folder.parent_path(), error).permissions();
    if (!error)
      fs::permissions(folder, (around | fs::perms::owner_all) & ~fs::perms::sticky_bit, error);
  }
}

class Walk {
 public:
  Walk(const Uri& root, const std::function<void(Entry)>& visit, const FolderFilter& enters)
      : root_(root.text()), visit_(visit), enters_(enters) {}

  // NOLINTNEXTLINE(misc-no-recursion)
  void enter(const std::string& folder) {
    struct stat status{};
    if (::stat((root_ + folder).c_str(), &status) != 0) fail();
    const auto [place, is_new] = ancestors_.emplace(status.st_dev, status.st_ino);
    if (!is_new) return;
    std::error_code error;
    for (fs::directory_iterator entry(root_ + folder, error), end; !error && entry != end;
         entry.increment(error)) {
      std::string name = folder + entry->path().filename().string();
      if (::stat(entry->path().c_str(), &status) != 0) {
        if (errno != ENOENT && errno != ELOOP) fail();
      } else if (S_ISREG(status.st_mode)) {
        visit_({std::move(name), static_cast<uint64_t>(status.st_size)});
      } else if (S_ISDIR(status.st_mode) && enters_(name)) {
        enter(name + '/');
      }
    }
    if (error && folder.empty()) fail(error.value());
    if (error) throw Error(Reason::AccessDenied, "{}: {}", folder, error.message());
    ancestors_.erase(place);
  }

 private:
  const std::string root_;
  const std::function<void(Entry)>& visit_;
  const FolderFilter& enters_;
  std::set<std::pair<dev_t, ino_t>> ancestors_;
};

class FileSource final : public Source {
 public:
  // O_NONBLOCK keeps a pipe from holding up its own refusal.
  explicit FileSource(const std::string& path)
      : file_(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
    if (!file_ || ::fstat(file_.get(), &opened_) != 0) fail();
    require_regular(opened_);
  }

  uint64_t size() const override { return opened_.st_size; }

  void read(uint64_t offset, std::span<std::byte> into) override {
    while (!into.empty()) {
      const ssize_t count =
          TEMP_FAILURE_RETRY(::pread(file_.get(), into.data(), into.size(), offset));
      if (count < 0) fail();
      if (count == 0) break;
      into = into.subspan(count);
      offset += count;
    }
    struct stat now{};
    if (::fstat(file_.get(), &now) != 0) fail();
    if (!into.empty() || now.st_size != opened_.st_size ||
        now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
      throw Error(Reason::StorageError, "it changed while it was being read");
    }
  }

 private:
  Fd file_;
  struct stat opened_{};
};

class FileDraft final : public Draft {
 public:
  FileDraft(const Uri& uri, const Writer& writer)
      : target_(target_of(uri)),
        staging_(staging_of(target_, writer.job_uid, writer.attempt)),
        mode_(mode_of_replaceable(target_)) {
    std::error_code error;
    fs::create_directories(target_.parent_path(), error);
    if (error) fail(error.value());
    file_ = Fd(::open(staging_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      mode_.value_or(DEFFILEMODE) | S_IWUSR));
    if (!file_ && errno == EEXIST) {
      throw Error(Reason::StorageError, "another output of this job leads to the same file");
    }
    if (!file_) fail();
  }

  std::string handle() const override { return staging_; }

  void write(Pieces pieces) override {
    // A replaced file keeps its permissions whatever the umask, where the filesystem has any.
    if (mode_) ::fchmod(file_.get(), *mode_);
    for (const std::span<const std::byte> piece : pieces) {
      if (!write_all(file_.get(), {reinterpret_cast<const char*>(piece.data()), piece.size()})) {
        fail();
      }
    }
    // A network filesystem may report a full disk only now.
    if (::fdatasync(file_.get()) != 0 || ::close(file_.release()) != 0) fail();
  }

  void adopt(const std::vector<std::string>& /*receipts*/) override { write({}); }

  void publish() override {
    if (::rename(staging_.c_str(), target_.c_str()) != 0) {
      if (errno == ENOENT) throw Error(Reason::StorageError, "its staging has been discarded");
      fail();
    }
    sync_folder_of(target_);
  }

 private:
  fs::path target_;
  fs::path staging_;
  std::optional<mode_t> mode_;
  Fd file_;
};

class FileScheme final : public Scheme {
 public:
  std::unique_ptr<Source> open(const Uri& uri, Access /*access*/) const override {
    return std::make_unique<FileSource>(uri.text());
  }

  std::unique_ptr<Draft> begin(const Uri& uri, const Writer& writer) const override {
    return std::make_unique<FileDraft>(uri, writer);
  }

  std::string write_part(const Uri& /*uri*/, const std::string& handle, int /*index*/,
                         uint64_t offset, std::span<const std::byte> bytes) const override {
    Fd file(::open(handle.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file && errno == ENOENT) {
      throw Error(Reason::StorageError,
                  "pod 0's staging is not there: it has been discarded, or the volume is not one "
                  "that all pods share");
    }
    if (!file || ::lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) < 0 ||
        !write_all(file.get(), {reinterpret_cast<const char*>(bytes.data()), bytes.size()}) ||
        (!bytes.empty() && ::fdatasync(file.get()) != 0) || ::close(file.release()) != 0) {
      fail();
    }
    return "";
  }

  void discard(const Uri& /*uri*/, const std::string& handle) const override {
    if (!fs::path(handle).filename().string().starts_with(kStagingPrefix)) {
      throw Error(Reason::StorageError, "{:?} is not a staging file", handle);
    }
    unlink_if_present(handle);
  }

  void discard_earlier(const Uri& uri, const Writer& writer,
                       const std::string& /*spared*/) const override {
    const fs::path target = target_of(uri);
    for (int attempt = 1; attempt < writer.attempt; ++attempt) {
      unlink_if_present(staging_of(target, writer.job_uid, attempt));
    }
  }

  std::optional<std::string> version_of(const Uri& uri) const override {
    const fs::path target = target_of(uri);
    struct stat status{};
    if (!mode_of_replaceable(target) || ::stat(target.c_str(), &status) != 0) return std::nullopt;
    return fmt::format("{} {}.{}", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  }

  void remove(const Uri& uri, const std::string& version) const override {
    if (version_of(uri) != version) return;
    const fs::path target = target_of(uri);
    unlink_if_present(target);
    sync_folder_of(target);
  }

  void list(const Uri& folder, const std::function<void(Entry)>& visit,
            const FolderFilter& enters) const override {
    Walk(folder, visit, enters).enter("");
  }

  // Not every filesystem moves the time of a file to which nothing is written.
  void set_marker(const Uri& uri) const override {
    Fd file = create_marker(uri.text());
    if (!write_all(file.get(), "\n") || ::close(file.release()) != 0) fail();
  }

  void remove_marker(const Uri& uri) const override {
    unlink_if_present(uri.text());
    ::rmdir(fs::path(uri.text()).parent_path().c_str());
  }

  std::vector<Marker> markers_in(const Uri& folder) const override {
    std::vector<Marker> markers;
    std::error_code error;
    for (fs::directory_iterator entry(folder.text(), error), end; !error && entry != end;
         entry.increment(error)) {
      // Opening a file makes an NFS client ask the server about it.
      const Fd fresh(::open(entry->path().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
      struct stat status{};
      if ((fresh ? ::fstat(fresh.get(), &status) : ::stat(entry->path().c_str(), &status)) == 0) {
        markers.push_back({entry->path().filename(), Time(std::chrono::seconds(status.st_mtime))});
      } else if (errno != ENOENT && errno != ESTALE) {
        fail();
      }
    }
    if (error && error.value() != ENOENT && error.value() != ESTALE) fail(error.value());
    return markers;
  }
};

}  // namespace

const Scheme* file_scheme() {
  static const FileScheme scheme;
  return &scheme;
}

}  // namespace rankrun::storage
