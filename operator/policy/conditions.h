#pragma once

#include <string_view>

#include "operator/api/status.h"

namespace rankrun::policy {

// Adds or updates a condition. Its transition time moves only when its truth changes. The message
// is redacted and bounded here.
void set_condition(Status& status, std::string_view type, bool holds, std::string_view reason,
                   std::string_view message, Time now);

}  // namespace rankrun::policy
