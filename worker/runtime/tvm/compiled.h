#pragma once

#include <string>
#include <vector>

#include "worker/device/device.h"

// What a library from TVM's compiler needs of the process. Errors are BadModule or MissingRuntime.
namespace rankrun {

struct Symbols {
  std::vector<std::string> exported;
  std::vector<std::string> imported;
};

// Before a library is opened: loads TVM's runtime if the library's symbols ask for it.
void load_runtime_for(const Symbols& symbols, const Device& device);

// Before TVM reads the modules that are serialised in an open library, such as Relax bytecode and
// CUDA kernels: checks that they suit the device and the runtime.
void check_embedded_modules(void* library, const Device& device);

}  // namespace rankrun
