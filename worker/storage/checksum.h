#pragma once

#include <string>
#include <string_view>

#include "worker/storage/storage.h"

namespace rankrun::storage {

inline constexpr std::string_view kChecksumAlgorithm = "CRC64NVME";

// Of the pieces joined.
uint64_t crc_of(Pieces pieces);

// Of two runs of bytes, one after the other.
uint64_t join_crcs(uint64_t first, uint64_t second, uint64_t second_size);

// As 16 hexadecimal digits.
std::string checksum(uint64_t crc);
inline std::string checksum(Pieces pieces) { return checksum(crc_of(pieces)); }

}  // namespace rankrun::storage
