#pragma once

#include <string_view>

#include "worker/runtime/runtime.h"

namespace rankrun {

// An Error crosses a module as an FFI error whose kind is this prefix and the reason's name.
inline constexpr std::string_view kErrorKindPrefix = "rankrun.";

// Gives modules this rank: the global functions behind rankrun/module.h, TVM-FFI's allocator, and
// the calling thread's stream. A later call replaces the context.
void serve_modules(const RankContext& context);

}  // namespace rankrun
