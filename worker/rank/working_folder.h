#pragma once

#include "worker/rank/setup.h"

namespace rankrun {

// If the job has spec.files, puts them in a folder that the pod's ranks share, and makes that the
// process's working folder. Throws an Error that names the file.
void enter_working_folder(const Setup& setup, int attempt);

}  // namespace rankrun
