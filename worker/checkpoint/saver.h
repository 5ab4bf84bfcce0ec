#pragma once

#include <string>

#include "common/base/fd.h"
#include "data/storage/storage.h"
#include "worker/protocol/setup.h"

namespace rankrun::worker::checkpoint {

// The process that restores and stores one pod's part of the job's checkpoints. It is a fork of the
// zygote, and `link` is a socket to the supervisor.
//
// The savers work in rounds: each sends a Share, and pod 0's answers all with a Decision.
void run_saver(const Setup& setup, int attempt, Fd link);

// For `rankrun restore`: writes the newest whole checkpoint into a folder that is empty or new, and
// returns its number.
int64_t restore_into(const storage::Uri& uri, const std::string& folder);

}  // namespace rankrun::worker::checkpoint
