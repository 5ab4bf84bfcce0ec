#include "worker/device/cuda/driver.h"

namespace rankrun::worker::inline device {

std::string describe(CUresult status) {
  const char* text = nullptr;
  const char* name = nullptr;
  cuGetErrorString(status, &text);
  cuGetErrorName(status, &name);
  if (text == nullptr || name == nullptr) return fmt::format("CUDA error {}", int{status});
  return fmt::format("{} ({})", text, name);
}

// CUDA_ERROR_CONTAINED and CUDA_ERROR_UNKNOWN can be either. NVML or the next binding tells.
bool is_hardware_fault(CUresult status) {
  return status == CUDA_ERROR_ECC_UNCORRECTABLE || status == CUDA_ERROR_NVLINK_UNCORRECTABLE ||
         status == CUDA_ERROR_DEVICE_UNAVAILABLE;
}

void check_cuda(CUresult status, std::string_view action) {
  if (status == CUDA_SUCCESS) return;
  Reason reason = is_hardware_fault(status) ? Reason::DeviceError : Reason::FunctionError;
  if (status == CUDA_ERROR_OUT_OF_MEMORY) reason = Reason::OutOfMemory;
  throw Error(reason, "cannot {}: {}", action, describe(status));
}

Stream::Stream(CUdevice gpu) : gpu_(gpu) {
  check_cuda(cuDevicePrimaryCtxRetain(&context_, gpu), "make a CUDA context");
  check_cuda(cuCtxSetCurrent(context_), "enter the CUDA context");
  // A blocking stream, so that a kernel launched on the default stream is ordered with it too.
  check_cuda(cuStreamCreate(&stream_, CU_STREAM_DEFAULT), "create a CUDA stream");
}

Stream::~Stream() {
  cuStreamDestroy(stream_);
  cuDevicePrimaryCtxRelease(gpu_);
}

Event new_event(unsigned flags) {
  CUevent event{};
  check_cuda(cuEventCreate(&event, flags), "create a CUDA event");
  return Event(event);
}

}  // namespace rankrun::worker::inline device
