#pragma once

#include "worker/rank/setup.h"
#include "worker/rank/supervisor_link.h"
#include "worker/storage/storage.h"

namespace rankrun {

// A writer that tells the supervisor of all its staging, in Staging messages for a sweeper.
storage::Writer swept_writer(const Job& job, int attempt, SupervisorLink& link);

// Discards what a failed attempt's ranks left staged: it takes Staging messages until any other
// comes. It runs in a fork of the template, which has the job's credentials and libraries.
void run_sweeper(const Job& job, int attempt, SupervisorLink& link);

}  // namespace rankrun
