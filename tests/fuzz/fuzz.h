#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "common/base/error.h"

namespace rankrun {

// Each target defines this. An Error is a proper refusal; any other exception is a finding.
void fuzz(std::string_view input);

inline void insist(bool holds) {
  if (!holds) std::abort();
}

}  // namespace rankrun

// NOLINTNEXTLINE(misc-definitions-in-headers): a target is one file.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) try {
  rankrun::fuzz({data, size});
  return 0;
} catch (const rankrun::Error&) {
  return 0;
}
