// Kernels that fault, or take long.

#include <cassert>
#include <string>

#include <cuda_runtime.h>
#include <rankrun/module.h>

namespace {

using rankrun::Tensor;

__global__ void store(float* place, float value) { *place = value; }
__global__ void insist(bool condition) { assert(condition); }
__global__ void trap() { __trap(); }

__device__ uint64_t nanoseconds() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// By the wall clock, so that it ends on time while it takes turns with another rank's.
__global__ void spin(double seconds, float* spent) {
  const uint64_t start = nanoseconds();
  while (nanoseconds() - start < seconds * 1e9) __nanosleep(1000);
  *spent = (nanoseconds() - start) / 1e9;
}

template <typename... Arguments>
void launch(void (*kernel)(Arguments...), Arguments... arguments) {
  kernel<<<1, 1, 0, rankrun::cuda_stream()>>>(arguments...);
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    TVM_FFI_THROW(RuntimeError) << "cannot launch the kernel: " << cudaGetErrorString(status);
  }
}

// The number of ranks, by way of a kernel and a collective.
Tensor count_ranks() {
  const Tensor one = rankrun::empty<float>({1});
  launch(store, rankrun::data<float>(one), 1.0F);
  return rankrun::world().all_reduce(one);
}

// The last rank's kernel faults, after all have counted themselves.
Tensor fault(const std::string& kind) {
  const Tensor count = count_ranks();
  rankrun::world().barrier();
  if (rankrun::rank() == rankrun::world_size() - 1) {
    if (kind == "address") launch(store, static_cast<float*>(nullptr), 1.0F);
    if (kind == "assert") launch(insist, false);
    if (kind == "trap") launch(trap);
  }
  return count;
}

Tensor fault_then_reduce(const std::string& kind) {
  return rankrun::world().all_reduce(fault(kind));
}

Tensor fault_by_item() { return fault(rankrun::item()); }

// Queues the long kernel "before" or "after" a collective. Returns the seconds that it has spun.
Tensor long_kernel(const std::string& when, double seconds) {
  const Tensor count = count_ranks();
  const Tensor spent = rankrun::empty<float>({1});
  launch(spin, 0.0, rankrun::data<float>(spent));  // A kernel's first launch may wait for others.
  rankrun::world().barrier();

  if (when == "before") launch(spin, seconds, rankrun::data<float>(spent));
  rankrun::world().all_reduce(count, count);
  if (when == "after") launch(spin, seconds, rankrun::data<float>(spent));
  return spent;
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(fault, fault);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fault_then_reduce, fault_then_reduce);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fault_by_item, fault_by_item);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(long_kernel, long_kernel);
