#pragma once

#include "worker/rank/setup.h"
#include "worker/rank/supervisor_link.h"
#include "worker/rendezvous/placement.h"
#include "worker/runtime/runtime.h"

namespace rankrun {

// Loads the libraries that the job's ranks will need, in a way that leaves the process able to
// fork. What cannot be loaded is left for each rank to find and report.
void preload_rank(const Setup& setup, Runtime& runtime);

// One rank's life. It returns only when the job has succeeded. A rank that fails tells its
// supervisor and waits to be killed, with its connections open so that no peer fails in its wake.
// Only a rank of a job with items has a porter.
void run_rank(const Setup& setup, const Placement& placement, Runtime& runtime,
              SupervisorLink& link, int pmi_fd, Fd porter);

}  // namespace rankrun
