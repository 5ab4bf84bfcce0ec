#include "operator/policy/conditions.h"

#include <algorithm>

#include "operator/api/limits.h"
#include "operator/base/text.h"

namespace rankrun::policy {

void set_condition(Status& status, std::string_view type, bool holds, std::string_view reason,
                   std::string_view message, Time now) {
  Condition next{.type = std::string(type),
                 .status = holds,
                 .reason = printable(reason, kMaxStatusNameBytes),
                 .message = printable(redact_text(message), kMaxFailureMessageBytes),
                 .last_transition_time = std::chrono::floor<std::chrono::seconds>(now)};
  const auto current = std::ranges::find(status.conditions, type, &Condition::type);
  if (current == status.conditions.end()) {
    status.conditions.push_back(std::move(next));
    return;
  }
  if (current->status == holds) next.last_transition_time = current->last_transition_time;
  *current = std::move(next);
}

}  // namespace rankrun::policy
