// Unpacks tar and zip files.

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <string>

#include "common/base/error.h"
#include "common/base/text.h"
#include "data/storage/archive/library.h"

namespace rankrun::storage {
namespace {

namespace fs = std::filesystem;

void check(int result, const Archive& source) {
  if (result >= ARCHIVE_WARN) return;
  const char* cause = archive_error_string(source.get());
  const bool is_full = archive_errno(source.get()) == ENOSPC;
  throw Error(is_full ? Reason::StorageError : Reason::BadInput,
              "cannot extract it as a tar or zip file: {}",
              cause == nullptr ? "it is cut short" : cause);
}

std::string within(const std::string& folder, const char* name) {
  if (name == nullptr) throw Error(Reason::BadInput, "the name of one of its entries is not UTF-8");
  const fs::path path(name);
  if (path.is_absolute() || std::ranges::contains(path, "..")) {
    throw Error(Reason::BadInput, "its entry {} would be outside the folder", printable(name, 200));
  }
  return folder / path;
}

}  // namespace

// `folder` is absolute and free of symbolic links.
extern "C" void rankrun_extract(const std::string& path, const std::string& folder) {
  const Utf8Names names;
  const Archive source(archive_read_new(), archive_free);
  for (const auto support : {archive_read_support_format_tar, archive_read_support_format_zip,
                             archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd}) {
    support(source.get());
  }
  check(archive_read_open_filename(source.get(), path.c_str(), 1 << 20), source);

  archive_entry* entry = nullptr;
  for (int result = 0; (result = archive_read_next_header(source.get(), &entry)) != ARCHIVE_EOF;) {
    check(result, source);
    archive_entry_copy_pathname(entry, within(folder, archive_entry_pathname(entry)).c_str());
    if (const char* target = archive_entry_hardlink(entry)) {
      archive_entry_copy_hardlink(entry, within(folder, target).c_str());
    }
    // The worker must be able to remove what it unpacks.
    const mode_t owner = archive_entry_filetype(entry) == AE_IFDIR ? S_IRWXU : S_IRUSR | S_IWUSR;
    archive_entry_set_perm(entry, archive_entry_perm(entry) | owner);
    // Here even a warning means that the file is not whole.
    const int written = archive_read_extract(source.get(), entry, ARCHIVE_EXTRACT_SECURE_SYMLINKS);
    check(written == ARCHIVE_OK ? written : ARCHIVE_FAILED, source);
  }
}

}  // namespace rankrun::storage
