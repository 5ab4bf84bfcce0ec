#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/base/error.h"
#include "common/base/plugin.h"
#include "data/storage/storage.h"

namespace rankrun::storage {

// Unpacks a tar or zip file into `folder`, which it creates. Throws BadInput if the file is
// neither, or has an entry that would land outside.
inline void extract_archive(const std::string& path, const std::filesystem::path& folder) {
  using Extract = void(const std::string& path, const std::string& folder);
  std::filesystem::create_directories(folder);
  plugin_function<Extract>("archive", "rankrun_extract", Reason::SystemError)(
      path, std::filesystem::canonical(folder));
}

}  // namespace rankrun::storage

namespace rankrun::storage {

// The zip container of .npz files, from the archive plugin.

struct ZipMember {
  std::string name;
  uint64_t size = 0;
  std::optional<uint64_t> offset;  // Of its bytes in the file, unless they are compressed.
};

// For one thread at a time. A malformed file is BadInput.
class ZipReader {
 public:
  virtual ~ZipReader() = default;

  // In stored order.
  virtual const std::vector<ZipMember>& members() const = 0;

  // Decompresses a range of a member. It starts over unless the range follows the last one read.
  virtual void read(size_t member, uint64_t offset, std::span<std::byte> into) = 0;
};

// Takes the members' bytes in order, and compresses nothing.
class ZipWriter {
 public:
  using Members = std::vector<std::pair<std::string, uint64_t>>;  // Names and sizes.

  // Gets the file's bytes in order. The members' own are not copied on their way to it.
  using Sink = std::function<void(std::span<const std::byte>)>;

  virtual ~ZipWriter() = default;
  virtual void write(std::span<const std::byte> bytes) = 0;
  virtual void finish() = 0;
};

// `source` must outlive the reader, which lists only the first `most_members`.
inline std::unique_ptr<ZipReader> read_zip(Source& source, size_t most_members) {
  return std::unique_ptr<ZipReader>(plugin_function<ZipReader*(Source&, size_t)>(
      "archive", "rankrun_read_zip", Reason::SystemError)(source, most_members));
}

inline std::unique_ptr<ZipWriter> write_zip(const ZipWriter::Members& members,
                                            const ZipWriter::Sink& sink) {
  using Make = ZipWriter*(const ZipWriter::Members&, const ZipWriter::Sink&);
  return std::unique_ptr<ZipWriter>(
      plugin_function<Make>("archive", "rankrun_write_zip", Reason::SystemError)(members, sink));
}

}  // namespace rankrun::storage
