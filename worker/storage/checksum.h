#pragma once

#include <string>
#include <string_view>

#include "worker/storage/storage.h"

namespace rankrun::storage {

inline constexpr std::string_view kChecksumAlgorithm = "CRC64NVME";

// The checksum of the pieces joined, as 16 hexadecimal digits.
std::string checksum(Pieces pieces);

}  // namespace rankrun::storage
