#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/rank/session.h"

// What a session does with files for one call.
namespace rankrun::worker::rank {

// The tensors of the rank's shard, and then its part of spec.arguments. Each call may change its
// own. An Error names the field or the file.
std::vector<FetchedTensor> fetch_arguments(const Rank& rank, const Call& call);

// The folder of spec.files. A pod's ranks share it, unless the call has its own. A job without
// files has none.
void fill_working_folder(const Rank& rank, const Fetched& call);

// Makes it the process's working folder, and puts it first on PYTHONPATH.
void enter_working_folder(const Rank& rank, const Fetched& call);

// How the results differ from the call's expected file, if they do. Tensors and the numbers in JSON
// are compared within the tolerances, and any other bytes exactly. Throws BadInput if the expected
// file is malformed.
std::optional<std::string> find_mismatch(const Fetched& call, const runtime::Results& results);

}  // namespace rankrun::worker::rank
