#pragma once

#include "cli/console/transcript.h"
#include "common/api/job.h"
#include "common/api/status.h"
#include "common/base/fd.h"

namespace rankrun::cli {

// Runs a named job on this machine, with a supervisor for each pod that it would have on a cluster,
// and returns its final status once they have all ended. Relative paths start at the working
// folder. Progress goes to stderr. SIGINT and SIGTERM fail the job as Interrupted; if it is
// publishing, the first lets it finish and interrupts the next call. Call it while the process has
// no other thread. `items_file`, unless it is empty, gets each entry of the record of items. A
// client's job takes the socket of supervisor/client_link.h, and tells of no progress.
Status run_locally(Job job, const std::string& items_file, console::Transcript& transcript,
                   Fd client = {});

}  // namespace rankrun::cli
