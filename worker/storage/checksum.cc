#include "worker/storage/checksum.h"

#include <aws/checksums/crc.h>
#include <fmt/format.h>

namespace rankrun::storage {

uint64_t crc_of(Pieces pieces) {
  uint64_t crc = 0;
  for (const std::span<const std::byte> piece : pieces) {
    if (piece.empty()) continue;
    crc = aws_checksums_crc64nvme_ex(reinterpret_cast<const uint8_t*>(piece.data()), piece.size(),
                                     crc);
  }
  return crc;
}

uint64_t join_crcs(uint64_t first, uint64_t second, uint64_t second_size) {
  return aws_checksums_crc64nvme_combine(first, second, second_size);
}

std::string checksum(uint64_t crc) { return fmt::format("{:016x}", crc); }

}  // namespace rankrun::storage
