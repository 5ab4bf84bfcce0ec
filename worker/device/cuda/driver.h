#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <cuda.h>

#include "common/base/error.h"

// The CUDA driver's own interface, and only the calls that the driver for CUDA 12.0 has. Unlike
// CUDA's runtime, it ties a job to no one release of CUDA.
namespace rankrun::worker::inline device {

// "out of memory (CUDA_ERROR_OUT_OF_MEMORY)"
std::string describe(CUresult status);

// Whether the GPU is at fault, and not a kernel or a call.
bool is_hardware_fault(CUresult status);

// Throws "cannot <action>: <CUDA's text>" unless a call succeeded: as DeviceError for a hardware
// fault, as OutOfMemory, or else as FunctionError, since a kernel's fault shows in any later call.
void check_cuda(CUresult status, std::string_view action);

// A stream in a GPU's primary context, which every CUDA runtime in the process uses too.
class Stream {
 public:
  // Makes that GPU the calling thread's, as cudaSetDevice does.
  explicit Stream(CUdevice gpu);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  CUstream get() const { return stream_; }

  // While it lives, the driver's calls in this thread go to the stream's GPU. The thread may be a
  // new one, or one that the function has moved to another GPU.
  class Current {
   public:
    explicit Current(const Stream& stream)
        : is_pushed_(cuCtxPushCurrent(stream.context_) == CUDA_SUCCESS) {}
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current() {
      if (CUcontext popped{}; is_pushed_) cuCtxPopCurrent(&popped);
    }

   private:
    bool is_pushed_;
  };

 private:
  CUdevice gpu_;
  CUcontext context_{};
  CUstream stream_{};
};

struct DestroyEvent {
  void operator()(CUevent event) const { cuEventDestroy(event); }
};
using Event = std::unique_ptr<CUevent_st, DestroyEvent>;

Event new_event(unsigned flags = CU_EVENT_DISABLE_TIMING);

inline CUdeviceptr address(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

}  // namespace rankrun::worker::inline device
