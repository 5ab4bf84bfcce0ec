#pragma once

#include <optional>

#include "operator/api/spec.h"
#include "operator/api/status.h"

namespace rankrun::policy {

// How far past its active deadline a job may run while it publishes. Stopping it at once would
// leave a mix of old and new outputs moments before they were whole; never stopping it would let a
// hung server hold the pods forever.
inline constexpr std::chrono::seconds kPublishGrace{60};

// Fails a job that is past its start or active deadline. Otherwise returns when the nearer of them
// falls, if one is running.
std::optional<Time> enforce_deadlines(Status& status, const Spec& spec, Time now);

// When a finished job with a TTL is to be deleted.
std::optional<Time> expiry_time(const Status& status, const Spec& spec);

}  // namespace rankrun::policy
