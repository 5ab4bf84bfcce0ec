#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "common/api/job.h"

namespace rankrun::inline api {

// The RankJobs in a YAML or JSON file's text, read as kubectl reads it. Documents of other kinds
// are passed over. Throws InvalidSpec, with the line where it is known, for a malformed or
// oversized file, an invalid job, or a file with no RankJob.
std::vector<Job> parse_manifest(std::string_view text);

// The same, for whoever sends the jobs on. `visit` gets every object, with its Job if it is one.
void visit_manifest(std::string_view text,
                    const std::function<void(const Json& object, std::optional<Job> job)>& visit);

}  // namespace rankrun::inline api
