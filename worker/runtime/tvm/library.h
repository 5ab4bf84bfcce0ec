#pragma once

#include <string>

#include <tvm/ffi/function.h>

namespace rankrun {

// A function of the TVM-FFI library at `path`, which stays loaded. Throws BadModule.
tvm::ffi::Function load_library_function(const std::string& path, const std::string& name);

}  // namespace rankrun
