#pragma once

#include <string_view>

#include <cuda_runtime_api.h>

#include "operator/base/error.h"

namespace rankrun {

// Throws "cannot <action>: <CUDA's text>" unless a call succeeded.
inline void check_cuda(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  throw Error(status == cudaErrorMemoryAllocation ? Reason::OutOfMemory : Reason::DeviceError,
              "cannot {}: {} ({})", action, cudaGetErrorString(status), cudaGetErrorName(status));
}

}  // namespace rankrun
