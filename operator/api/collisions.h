#pragma once

#include <string_view>

#include "operator/api/job.h"

namespace rankrun {

// Throws InvalidSpec if the job would write one URI twice, or overwrite its module or an input.
// parse_job() calls it with no folder. A caller that knows where relative paths start calls it
// again, to catch a relative and an absolute spelling of one file. Links are not followed.
void check_collisions(const Job& job, std::string_view base_folder = "");

}  // namespace rankrun
