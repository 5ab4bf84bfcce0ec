#include <cstdint>
#include <cstdio>

#include "tests/modules/fake_gpu/state.h"

namespace {

constexpr int kGpuIsLost = 15;

// A card's number, or a slice's: its card's times this, plus one of them, plus its own.
using Handle = intptr_t;
constexpr int kSlice = 100;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = setting("FAKE_GPUS", 1);
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* gpu) {
  *gpu = index;
  return 0;
}

int nvmlDeviceGetMaxMigDeviceCount(Handle /*gpu*/, unsigned* count) {
  *count = 7;
  return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Handle gpu, int index, Handle* slice) {
  *slice = (gpu + 1) * kSlice + index;
  return index < setting("FAKE_SLICES", 0) ? 0 : 6;
}

int nvmlDeviceGetUUID(Handle gpu, char* uuid, unsigned size) {
  std::snprintf(uuid, size, gpu >= kSlice ? "MIG-%ld" : "GPU-00000000-0000-0000-0000-%012lx", gpu);
  return 0;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, Handle* gpu) {
  *gpu = std::stoi(std::string(uuid).substr(28), nullptr, 16);
  return fault_of(*gpu) == "lost" ? kGpuIsLost : 0;
}

int nvmlDeviceGetTotalEccErrors(Handle gpu, int /*kind*/, int /*since*/, uint64_t* count) {
  *count = fault_of(gpu) == "ecc" ? 3 : 2;  // Two are from before the job.
  return 0;
}

int nvmlDeviceGetMemoryInfo(Handle /*gpu*/, uint64_t* total_free_used) {
  total_free_used[0] = 400;
  total_free_used[1] = 300;
  total_free_used[2] = 100;
  return 0;
}

int nvmlDeviceGetUtilizationRates(Handle /*gpu*/, unsigned* gpu_and_memory) {
  gpu_and_memory[0] = 50;
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
