#pragma once

#include "worker/rank/work.h"

// The folder of spec.files. A pod's ranks share it, unless one of its URIs has {item}: then each
// task has its own. A job without files has none.
namespace rankrun {

void fill_working_folder(const Assignment& rank, const Task& task);

// Makes it the process's working folder, and puts it first on PYTHONPATH.
void enter_working_folder(const Assignment& rank, const Task& task);

}  // namespace rankrun
