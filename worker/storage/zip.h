#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "operator/base/error.h"
#include "operator/base/plugin.h"
#include "worker/storage/storage.h"

// The zip container of .npz files, from the archive plugin.
namespace rankrun::storage {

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

// `source` must outlive the reader.
inline std::unique_ptr<ZipReader> read_zip(Source& source) {
  return std::unique_ptr<ZipReader>(plugin_function<ZipReader*(Source&)>(
      "archive", "rankrun_read_zip", Reason::SystemError)(source));
}

inline std::unique_ptr<ZipWriter> write_zip(const ZipWriter::Members& members,
                                            const ZipWriter::Sink& sink) {
  using Make = ZipWriter*(const ZipWriter::Members&, const ZipWriter::Sink&);
  return std::unique_ptr<ZipWriter>(
      plugin_function<Make>("archive", "rankrun_write_zip", Reason::SystemError)(members, sink));
}

}  // namespace rankrun::storage
