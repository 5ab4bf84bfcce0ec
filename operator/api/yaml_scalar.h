#pragma once

#include <string_view>

#include "operator/api/json.h"

namespace rankrun {

// What kubectl makes of an unquoted scalar other than null. That is YAML 1.1 as Go reads it: y and
// off are booleans, 017, 0o17, 1_000 and 1e3 are numbers, and dates and 1:30 are strings. A number
// may come out infinite or NaN, which JSON cannot hold.
Json resolve_plain_scalar(std::string_view text);

}  // namespace rankrun
