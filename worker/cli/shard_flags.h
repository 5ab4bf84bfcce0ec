#pragma once

#include <optional>

#include "operator/api/job.h"
#include "worker/cli/tensor_commands.h"

namespace rankrun {

// The job that would do what `split` or `join` is told, so that one set of rules checks both. Its
// argument has the key. Says why, and returns none, if the flags are not valid.
std::optional<Job> job_of(const ShardFlags& flags, bool writes_shards);

}  // namespace rankrun
