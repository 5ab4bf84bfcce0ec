#pragma once

#include "operator/api/job.h"

namespace rankrun {

// Prints the job's mesh, and each rank's slice of each tensor. It reads only the files' headers;
// relative paths start at the working folder. Returns false, having said why, if one is unusable.
bool print_plan(const Job& job);

}  // namespace rankrun
