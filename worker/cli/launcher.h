#pragma once

#include "operator/api/job.h"
#include "operator/api/status.h"

namespace rankrun {

// Runs a named job on this machine, with a supervisor for each pod that it would have on a cluster,
// and returns its final status once they have all ended. Relative paths start at the working
// folder. Progress goes to stderr. SIGINT and SIGTERM fail the job as Interrupted. Call it while
// the process has no other thread. `items_file`, unless it is empty, gets each entry of the
// record of items.
Status run_locally(Job job, const std::string& items_file);

}  // namespace rankrun
