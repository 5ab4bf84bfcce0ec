#pragma once

#include "operator/api/job.h"
#include "operator/api/status.h"

namespace rankrun {

// Runs a named job on this machine, with a supervisor for each pod that it would have on a cluster,
// and returns its final status once they have all ended. Relative paths start at the working
// folder. Progress goes to stderr. SIGINT and SIGTERM fail the job as Interrupted. Call it while
// the process has no other thread.
Status run_locally(Job job);

}  // namespace rankrun
