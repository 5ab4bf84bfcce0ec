#pragma once

#include "worker/rank/setup.h"
#include "worker/rank/supervisor_link.h"

namespace rankrun {

// The process in pod 0 that does the coordinator's reading and writing in a job with items. It
// recalls what earlier attempts finished, records each outcome, and writes the report.
void run_keeper(const Setup& setup, int attempt, SupervisorLink& link);

}  // namespace rankrun
