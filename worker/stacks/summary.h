#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/protocol/stacks.h"
#include "worker/stacks/calls.h"
#include "worker/stacks/python.h"

namespace rankrun::worker::stacks {

// All that is known of the thread that stands for a rank.
struct Reading {
  Frames native;
  std::vector<PythonFrame> python;   // Those of the processes that wait for its own follow.
  std::vector<PythonThread> others;  // Its process's other threads.
};

// For people: the native frames down to the interpreter, and then Python's, without rankrun's own.
// The pose is left unknown.
Stack summarise(const Reading& reading, const Unwinder& unwinder);

}  // namespace rankrun::worker::stacks
