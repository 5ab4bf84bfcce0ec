#pragma once

#include "worker/rank/performer.h"

namespace rankrun {

// The life of a rank in a job with items: it takes one after another, and fetches the next while it
// computes. Its porter uploads the last.
void run_items(const Setup& setup, const Placement& placement, Performer& performer,
               SupervisorLink& link, Fd porter);

}  // namespace rankrun
