// A group's NCCL communicator, for a module that calls NCCL itself.
#pragma once

#include <nccl.h>

#include "rankrun/module.h"

namespace rankrun {
inline namespace module_v1 {

// rankrun owns the communicator, which is non-blocking: after a call that returns ncclInProgress,
// poll ncclCommGetAsyncError until it says otherwise.
inline ncclComm_t nccl_comm(const Group& group = world()) {
  if (device().device_type != kDLCUDA) {
    TVM_FFI_THROW(RuntimeError) << "only a job with device: cuda has an NCCL communicator";
  }
  return *static_cast<ncclComm_t*>(group.native_handle());
}

}  // namespace module_v1
}  // namespace rankrun
