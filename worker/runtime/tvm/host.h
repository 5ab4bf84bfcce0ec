#pragma once

#include <optional>

#include <tvm/ffi/function.h>

#include "operator/base/error.h"
#include "worker/runtime/runtime.h"

namespace rankrun {

// The Error that one of rankrun's global functions threw, if this is one that crossed a module.
std::optional<Error> own_error(const tvm::ffi::Error& error);

// Gives modules this rank: the global functions behind rankrun/module.h, TVM-FFI's allocator, and
// the calling thread's stream. A later call replaces the context.
void serve_modules(const RankContext& context);

// The context of the last call of serve_modules.
const RankContext& served_context();

// Registers a global function, which may throw Error. A module may hold on to it, so it must find
// the context anew in each call.
void define(const char* name, tvm::ffi::Any (*function)(tvm::ffi::PackedArgs));

}  // namespace rankrun
