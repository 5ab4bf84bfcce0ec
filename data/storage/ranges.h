#pragma once

#include <cstdint>
#include <optional>
#include <streambuf>
#include <string_view>
#include <vector>

#include "data/storage/storage.h"

// The arithmetic of ranged reads and multipart uploads.
namespace rankrun::storage {

inline constexpr uint64_t kPartBytes = uint64_t{8} << 20;
inline constexpr uint64_t kMaxParts = 10000;
inline constexpr uint64_t kMaxPartBytes = uint64_t{5} << 30;

struct Range {
  uint64_t offset = 0;
  uint64_t size = 0;
  bool operator==(const Range&) const = default;
};

// Cuts `size` bytes into consecutive parts that S3 accepts: at most kMaxParts, all but the last of
// one size, in whole MiB and at least kPartBytes. No bytes make one empty part. Throws StorageError
// if a part would pass kMaxPartBytes.
std::vector<Range> split_into_parts(uint64_t size);

// A Content-Range header's range and the size of the whole object.
struct ContentRange {
  Range range;
  uint64_t total = 0;
};

// Reads "bytes 0-99/1000". Empty if it is malformed, inconsistent or without a total.
std::optional<ContentRange> parse_content_range(std::string_view text);

uint64_t total_size(Pieces pieces);

// A range of the joined pieces as a seekable stream, which reads them where they are.
class PiecesBuffer final : public std::streambuf {
 public:
  PiecesBuffer(Pieces pieces, Range range) : pieces_(pieces), range_(range) {}

 private:
  int_type underflow() override;
  pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode which) override;
  pos_type seekpos(pos_type position, std::ios::openmode which) override;

  Pieces pieces_;
  Range range_;
  uint64_t next_ = 0;  // Where in the range the get area ends.
};

}  // namespace rankrun::storage
