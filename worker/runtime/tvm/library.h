#pragma once

#include <string>

#include <tvm/ffi/function.h>

#include "worker/device/device.h"

namespace rankrun {

// A plain or Relax function of the library at `path`, which stays loaded. Throws BadModule or
// MissingRuntime.
tvm::ffi::Function load_library_function(const std::string& path, const std::string& name,
                                         const Device& device);

}  // namespace rankrun
