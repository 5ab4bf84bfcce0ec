#pragma once

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include <optional>

#include "common/base/error.h"
#include "data/tensor/tensor.h"
#include "worker/device/device.h"
#include "worker/runtime/dlpack.h"
#include "worker/runtime/runtime.h"

namespace rankrun::worker::runtime {

// Tensors to and from TVM-FFI, without a copy. What rankrun cannot hold is a FunctionError.

namespace ffi = tvm::ffi;

// Shares ownership of the data.
ffi::Tensor to_ffi(const Tensor& tensor, const Device& device);

// A new tensor like the prototype, of any dtype, on the host or on `device`.
ffi::Tensor allocate_like(const DLTensor& prototype, Device& device);

// Owns nothing. The tensor must be contiguous, and on the host or on `device`.
Tensor borrow(const DLTensor& tensor, const Device& device);

// Shares ownership of the data. A strided tensor becomes a dense copy on the host.
Tensor from_ffi(const ffi::Tensor& tensor, Device& device);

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

// Registers the global functions of TVM's Disco, to which R.ccl lowers, on the rank's communicator.
// A worker is a rank, and all ranks are one group.
void define_disco();

}  // namespace rankrun::worker::runtime
