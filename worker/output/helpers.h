#pragma once

#include <string>

#include "common/base/fd.h"
#include "worker/protocol/setup.h"

// The processes that write to storage beside the ranks. Each is a fork of the zygote, which has the
// job's credentials and libraries, and runs no user code. `link` is a socket to the supervisor.
namespace rankrun::worker::output {

// Stages and publishes one item's outputs while its rank computes the next. Returns once the rank
// has ended and all that it committed is delivered.
void run_uploader(const Setup& setup, const Placement& placement, Fd link, Fd rank);

// Does the coordinator's reading and writing in a job with items, in pod 0. It recalls what earlier
// attempts finished, records each outcome, and writes the report.
void run_recorder(const Setup& setup, int attempt, Fd link);

// Discards what a failed attempt has left staged.
void run_cleanup(const std::string& job_uid, int attempt, Fd link);

}  // namespace rankrun::worker::output
