#pragma once

#include "worker/supervisor/supervisor.h"

namespace rankrun::worker::supervisor {

// For a pod whose index is past the job's own. It installs the packages, warms a zygote, and serves
// the job in the place that the operator gives it. False if it has failed there.
bool stand_by(Supervisor& supervisor, const PodOptions& options, Assignment assignment);

}  // namespace rankrun::worker::supervisor
