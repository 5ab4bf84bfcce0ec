#pragma once

#include <optional>
#include <string>

#include "worker/rank/work.h"

namespace rankrun {

// How the task's results differ from its expected file, if they do. Tensors and the numbers in JSON
// are compared within the tolerances, and any other bytes exactly. Throws BadInput if the expected
// file is malformed.
std::optional<std::string> find_mismatch(const Expect& expect, const Task& task,
                                         const Results& results);

}  // namespace rankrun
