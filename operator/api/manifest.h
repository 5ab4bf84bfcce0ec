#pragma once

#include <string_view>
#include <vector>

#include "operator/api/job.h"

namespace rankrun {

// The RankJobs in a YAML or JSON file's text, read as kubectl reads it. Documents of other kinds
// are passed over. Throws InvalidSpec, with the line where it is known, for a malformed or
// oversized file, an invalid job, or a file with no RankJob.
std::vector<Job> parse_manifest(std::string_view text);

}  // namespace rankrun
