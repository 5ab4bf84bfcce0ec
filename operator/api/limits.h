#pragma once

#include <cstddef>

namespace rankrun {

inline constexpr size_t kMaxManifestBytes = size_t{1} << 20;
inline constexpr int kMaxRanks = 16384;
inline constexpr int kMaxPods = 4096;
inline constexpr size_t kMaxUrisPerList = 1024;
inline constexpr size_t kMaxFailureMessageBytes = 2048;

}  // namespace rankrun
