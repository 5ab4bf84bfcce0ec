#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "common/api/spec.h"
#include "common/api/status.h"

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

// What becomes of a job that holds nodes for only some of its pods.

// How long a job stays away after giving its pods back: from half of `timeout` to all of it, and at
// most a minute. It differs by job and attempt, so two jobs that blocked each other return apart.
std::chrono::milliseconds absence(std::string_view job_uid, int attempt,
                                  std::chrono::seconds timeout);

// Gives the pods back once the job has been partly placed for `timeout`, unless that is zero.
// A job that finds no place away from a bad GPU fails instead, with that cause, unless it
// `may_move` as a whole to another domain. Otherwise returns when it will, if the time is running.
std::optional<Time> enforce_placement(Status& status, std::string_view job_uid,
                                      bool is_partly_placed, std::chrono::seconds timeout, Time now,
                                      bool may_move = false);

}  // namespace rankrun::policy
