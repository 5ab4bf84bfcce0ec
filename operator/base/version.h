#pragma once

#include <string_view>

namespace rankrun {

// This release, as "major.minor.patch".
std::string_view version();

}  // namespace rankrun
