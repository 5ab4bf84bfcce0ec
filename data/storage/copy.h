#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <algorithm>

#include "data/storage/storage.h"

namespace rankrun::storage {

inline constexpr std::string_view kChecksumAlgorithm = "CRC64NVME";

// Of the pieces joined.
uint64_t crc_of(Pieces pieces);

// Of two runs of bytes, one after the other.
uint64_t join_crcs(uint64_t first, uint64_t second, uint64_t second_size);

// As 16 hexadecimal digits.
std::string checksum(uint64_t crc);
inline std::string checksum(Pieces pieces) { return checksum(crc_of(pieces)); }

// Of an object, with one part in memory at a time.
std::string checksum(const Uri& uri);

std::string read_whole(const Uri& uri);

// One request costs more than the bytes of such a file.
inline constexpr uint64_t kSmallFileBytes = uint64_t{1} << 20;

// Calls `task` with each file's index: for many small files at once, and for a large one alone,
// since its parts take all connections. So the memory in use does not grow with their sizes.
void for_each_file(const std::vector<uint64_t>& sizes, const std::function<void(size_t)>& task);

template <typename File>
void for_each_file(const std::vector<File>& files, const std::function<void(size_t)>& task) {
  std::vector<uint64_t> sizes(files.size());
  std::ranges::transform(files, sizes.begin(), &File::size);
  for_each_file(sizes, task);
}

struct Copy {
  std::unique_ptr<Staged> staged;
  uint64_t size = 0;
  std::string checksum;
};

// Stages a copy of an object at a file's or an S3 URI, with only a few parts in memory at a time.
// `between_parts` may throw to end it, and is called from several threads.
Copy stage_copy(const Uri& from, const Uri& to, const Writer& writer,
                const std::function<void()>& between_parts);

}  // namespace rankrun::storage
