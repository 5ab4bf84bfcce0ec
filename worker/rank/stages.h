#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/rank/session.h"

// What a session does with files for one call.
namespace rankrun::worker::rank {

// The tensors of the rank's shard, unless that has an input_path, and then its part of
// spec.arguments. Each call may change its own. An Error names the field or the file.
std::vector<FetchedTensor> fetch_arguments(const Rank& rank, const Fetched& call);

// Gives the call its input_path.
void fetch_input_file(const Rank& rank, Fetched& call);

// The folder of spec.files. A pod's ranks share it, unless the call has its own. A job without
// files has none, unless its output is to appear there: it then has links to all in the base
// folder.
void fill_working_folder(const Rank& rank, const Fetched& call);

// Makes it the process's working folder, and puts it first on PYTHONPATH.
void enter_working_folder(const Rank& rank, const Fetched& call);

// Gives the call its output_path, which for a folder is empty. Every rank calls it.
void prepare_output(const Rank& rank, Fetched& call);

// Whether the rank is the one that reads and removes the folder at its output_path.
bool keeps_output_folder(const Rank& rank, const Call& call);

// Names the files that the ranks have left in a working folder that goes with the job.
void warn_of_lost_files(const Rank& rank, const Fetched& call);

// How the results differ from the call's expected file, if they do. Tensors and the numbers in JSON
// are compared within the tolerances, and any other bytes exactly. Throws BadInput if the expected
// file is malformed.
std::optional<std::string> find_mismatch(const Fetched& call, const runtime::Results& results);

}  // namespace rankrun::worker::rank
