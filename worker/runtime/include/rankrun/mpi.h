// A group's MPI communicator, for a module that calls MPICH itself.
#pragma once

#include <mpi.h>

#include "rankrun/module.h"

namespace rankrun {
inline namespace module_v1 {

// rankrun initialises and finalises MPI, owns the communicator, and uses its tag 32767. MPI calls
// return their errors.
inline MPI_Comm mpi_comm(const Group& group = world()) {
  if (device().device_type != kDLCPU) {
    TVM_FFI_THROW(RuntimeError) << "only a job with device: cpu has an MPI communicator";
  }
  return *static_cast<MPI_Comm*>(group.native_handle());
}

}  // namespace module_v1
}  // namespace rankrun
