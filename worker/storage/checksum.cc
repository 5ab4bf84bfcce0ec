#include "worker/storage/checksum.h"

#include <aws/checksums/crc.h>
#include <fmt/format.h>

namespace rankrun::storage {

std::string checksum(Pieces pieces) {
  uint64_t crc = 0;
  for (const std::span<const std::byte> piece : pieces) {
    if (piece.empty()) continue;
    crc = aws_checksums_crc64nvme_ex(reinterpret_cast<const uint8_t*>(piece.data()), piece.size(),
                                     crc);
  }
  return fmt::format("{:016x}", crc);
}

}  // namespace rankrun::storage
