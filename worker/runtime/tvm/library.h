#pragma once

#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/function.h>

#include <string>
#include <vector>

#include "worker/device/device.h"

namespace rankrun::worker::runtime {

// A plain or Relax function of the library at `path`, which stays loaded. Throws BadModule or
// MissingRuntime.
tvm::ffi::Function load_library_function(const std::string& path, const std::string& name,
                                         const Device& device);

// What a library from TVM's compiler needs of the process. Errors are BadModule or MissingRuntime.

struct Symbols {
  std::vector<std::string> exported;
  std::vector<std::string> imported;
};

// Before a library is opened: loads TVM's runtime if the library's symbols ask for it.
void load_runtime_for(const Symbols& symbols, const Device& device);

// Before TVM reads the modules that are serialised in an open library, such as Relax bytecode and
// CUDA kernels: checks that they suit the device and the runtime.
void check_embedded_modules(void* library, const Device& device);

// The functions of a Relax executable, sorted. Any other module has none.
std::vector<std::string> relax_functions(const tvm::ffi::Module& module);

// One of them, in a virtual machine of its own on `device`. It checks the count of its arguments,
// and returns None for an empty tuple. Throws BadModule.
tvm::ffi::Function start_relax(const tvm::ffi::Module& executable, const std::string& name,
                               const Device& device);

}  // namespace rankrun::worker::runtime
