// A driver for the CUDA of FAKE_DRIVER, on host memory. Like the real one, it refuses work from a
// thread that has no context.

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <thread>
#include <vector>

#include "tests/modules/fake_gpu/state.h"

// NOLINTBEGIN(readability-*)
#pragma GCC visibility push(default)
#include <cuda.h>
#undef cuEventElapsedTime

using Clock = std::chrono::steady_clock;

struct CUctx_st {
  CUdevice gpu;
};

struct CUevent_st {
  Clock::time_point time;
};

namespace {

thread_local std::vector<CUcontext> contexts;
std::atomic<Clock::time_point> busy_until;
std::atomic<CUresult> spoilt;

CUresult health() { return contexts.empty() ? CUDA_ERROR_INVALID_CONTEXT : spoilt.load(); }

CUresult query(Clock::time_point time) {
  return health() == CUDA_SUCCESS && time > Clock::now() ? CUDA_ERROR_NOT_READY : health();
}

CUresult wait_until(Clock::time_point time) {
  std::this_thread::sleep_until(time);
  return health();
}

CUresult give(auto* where, auto value) {
  *where = std::move(value);
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

void fake_work(int seconds) {
  busy_until = std::max(busy_until.load(), Clock::now()) + std::chrono::seconds(seconds);
}

// Every later call fails with this status, as after a fault on the GPU.
void fake_spoil(CUresult status) { spoilt = status; }

// The calling thread's GPU, or -1.
int fake_current() { return contexts.empty() ? -1 : contexts.back()->gpu; }

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return give(version, setting("FAKE_DRIVER", 13000)); }
CUresult cuGetErrorString(CUresult, const char** text) { return give(text, "a fake error"); }

CUresult cuGetErrorName(CUresult status, const char** name) {
  return give(name, status == CUDA_ERROR_ECC_UNCORRECTABLE ? "ECC" : "OTHER");
}

CUresult cuDeviceGetCount(int* count) {
  return give(count, setting("FAKE_SLICES", 0) > 0 ? 1 : setting("FAKE_GPUS", 1));
}

CUresult cuDeviceGet(CUdevice* gpu, int ordinal) { return give(gpu, ordinal); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute, CUdevice) { return give(value, 8); }
CUresult cuDeviceGetPCIBusId(char* id, int, CUdevice) { return give(id, '\0'); }
CUresult cuDeviceGetUuid(CUuuid* id, CUdevice gpu) { return give(&id->bytes[15], gpu); }
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "fake");
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice gpu) {
  return fault_of(gpu).empty() ? give(context, new CUctx_st{gpu}) : CUDA_ERROR_UNKNOWN;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&contexts, std::vector{context}); }
CUresult cuCtxPushCurrent(CUcontext context) { return give(&contexts.emplace_back(), context); }

CUresult cuCtxPopCurrent(CUcontext*) {
  contexts.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return give(stream, reinterpret_cast<CUstream>(&busy_until));
}

CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamQuery(CUstream) { return query(busy_until); }
CUresult cuStreamSynchronize(CUstream) { return wait_until(busy_until); }
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus*) { return health(); }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) { return CUDA_SUCCESS; }

CUresult cuEventCreate(CUevent* event, unsigned) {
  return health() == CUDA_SUCCESS ? give(event, new CUevent_st) : health();
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream) {
  event->time = std::max(busy_until.load(), Clock::now());
  return health();
}

CUresult cuEventQuery(CUevent event) { return query(event->time); }
CUresult cuEventSynchronize(CUevent event) { return wait_until(event->time); }

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return give(milliseconds,
              std::chrono::duration<float, std::milli>(end->time - start->time).count());
}

CUresult cuMemAllocHost(void** memory, size_t bytes) { return give(memory, std::malloc(bytes)); }

CUresult cuMemFreeHost(void* memory) {
  std::free(memory);
  return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr* memory, size_t bytes, CUstream) {
  if (health() != CUDA_SUCCESS) return health();
  return give(memory, std::bit_cast<CUdeviceptr>(std::malloc(bytes)));
}

CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream) {
  return cuMemFreeHost(std::bit_cast<void*>(memory));
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  std::memcpy(std::bit_cast<void*>(to), std::bit_cast<void*>(from), bytes);
  return health();
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-*)
