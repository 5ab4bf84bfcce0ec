#pragma once

#include <string>
#include <vector>

#include <tvm/ffi/extra/module.h>

#include "worker/device/device.h"

namespace rankrun {

// The functions of a Relax executable, sorted. Any other module has none.
std::vector<std::string> relax_functions(const tvm::ffi::Module& module);

// One of them, in a virtual machine of its own on `device`. It checks the count of its arguments,
// and returns None for an empty tuple. Throws BadModule.
tvm::ffi::Function start_relax(const tvm::ffi::Module& executable, const std::string& name,
                               const Device& device);

}  // namespace rankrun
