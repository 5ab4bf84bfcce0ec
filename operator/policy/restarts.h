#pragma once

#include <chrono>
#include <span>

#include "operator/api/spec.h"
#include "operator/api/status.h"

// What follows a failure: another attempt, or the job's end.
namespace rankrun::policy {

// The pause before the restart that follows this many failures.
std::chrono::seconds backoff(int failures);

// Ends the attempt. The next one starts in the same pods, unless the failure cannot heal or is one
// more than backoffLimit allows.
void end_attempt(Status& status, const Spec& spec, Failure failure, Time now);

// The same for pods that have ended or must be given up, which are replaced. A pod that goes while
// the job restarts, as pods on one node do, is not counted a second time.
void lose_pods(Status& status, const Spec& spec, std::span<const int> indices, Failure failure,
               Time now);

// The workers have lost touch with a pod. They cannot tell a crash from an eviction, which is free,
// so the attempt stays open until the pod's fate is known or it is heard from again.
void miss_pod(Status& status, int index, Failure failure, Time now);

}  // namespace rankrun::policy
