#pragma once

#include "common/api/messages.h"
#include "common/api/status.h"

// Which of a job's time is lost. Work is kept once a checkpoint or the job's success has it, and
// with items at once.
namespace rankrun::policy {

// Counts the time since the last count, if the clock runs.
void count_time(Status& status, bool is_kept, Time now);

// The same for an attempt that ends before its work is done.
void count_interruption(Status& status, Time now);

// The checkpoint in `progress` is stored or restored. To hear that again changes nothing.
void note_checkpoint(Status& status, const Progress& progress, Time now);

// The share that is not lost so far. The job's ranks must have met once.
double goodput_at(const Status& status, Time now);

}  // namespace rankrun::policy
