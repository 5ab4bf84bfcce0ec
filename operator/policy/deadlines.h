#pragma once

#include <optional>

#include "operator/api/spec.h"
#include "operator/api/status.h"

namespace rankrun::policy {

// Fails a job that is past its start or active deadline. Otherwise returns when the nearer of them
// falls, if one is running.
std::optional<Time> enforce_deadlines(Status& status, const Spec& spec, Time now);

// When a finished job with a TTL is to be deleted.
std::optional<Time> expiry_time(const Status& status, const Spec& spec);

}  // namespace rankrun::policy
