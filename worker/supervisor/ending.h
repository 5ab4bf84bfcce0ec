#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/api/status.h"
#include "common/api/worker.h"
#include "worker/protocol/messages.h"
#include "worker/protocol/setup.h"

// What a supervisor leaves behind when its job has ended.
namespace rankrun::worker::supervisor {

// A worker's termination message: the failure's fields, if there is one, and under "ranks" as many
// of the ranks as Kubernetes has room for.
std::string last_words(const std::optional<Failure>& failure, const std::vector<RankView>& ranks);

// Writes the record of the job's failure, if it has a place for one. Trouble is only logged.
//
// `rankrun put` does that, since only a new process can have the job's credentials when the
// zygote has failed.
void record_failure(const Setup& setup, const Failure& failure, const LastLines& lines);

}  // namespace rankrun::worker::supervisor
