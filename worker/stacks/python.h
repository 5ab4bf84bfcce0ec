#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

// Python's stacks, by py-spy. It neither stops the process nor needs the GIL.
namespace rankrun::worker::stacks {

struct PythonFrame {
  std::string function;
  std::string path;
  std::string place;  // "torch/nn/module.py:12"
};

struct PythonThread {
  pid_t id = 0;  // Before Python 3.11 it is known only of the first.
  std::string name;
  std::vector<PythonFrame> frames;  // Innermost first.
};

// None if the process has no Python that py-spy can read.
std::vector<PythonThread> python_threads_of(pid_t process);

}  // namespace rankrun::worker::stacks
