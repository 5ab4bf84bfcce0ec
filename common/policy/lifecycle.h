#pragma once

#include <optional>
#include <string_view>

#include "common/api/messages.h"
#include "common/api/spec.h"
#include "common/api/status.h"

namespace rankrun::policy {

// Adds or updates a condition. Its transition time moves only when its truth changes. The message
// is redacted and bounded here.
void set_condition(Status& status, std::string_view type, bool holds, std::string_view reason,
                   std::string_view message, Time now);

// The changes that a job's status can go through. None of them alters a terminal status.

// Starts a job that has not been seen yet, and follows spec.suspend. Suspending ends the attempt,
// so that a resumed job runs as the next attempt in new pods; it waits while outputs are being
// published.
void follow_spec(Status& status, const Spec& spec, Time now);

// Gives up all of the pods. The next attempt runs in new ones.
void renew_pods(Status& status);

// Says in the Ready condition what a job whose ranks have not met is waiting for.
void wait_for(Status& status, std::string_view reason, std::string_view message, Time now);

// Whether the job has neither ended nor been suspended.
bool is_active(const Status& status);

// Whether the attempt has begun and its ranks have not met yet.
bool is_starting(const Status& status);

// All ranks of a starting attempt have met.
void meet(Status& status, Time now);

// Shows in the Stalled condition the long wait of a running attempt, or that there is none.
void note_stall(Status& status, const std::optional<Failure>& stall, Time now);

// Ends the job, with the worker's timings and the URI of its report, if it wrote one.
void succeed(Status& status, const Timings& timings, std::string_view report, Time now);

// The job has published its report, and fails by what that says.
void reject(Status& status, const Timings& timings, std::string_view report, Failure failure,
            Time now);

// Ends the job. The message is redacted and bounded here.
void fail(Status& status, Failure failure, Time now);

}  // namespace rankrun::policy
