#pragma once

#include "worker/rank/supervisor_link.h"

namespace rankrun {

// Discards what a failed attempt's ranks left staged: one Staging message after another, until any
// other message. It runs in a fork of the template, which has the job's credentials and libraries.
void run_sweeper(SupervisorLink& link);

}  // namespace rankrun
