// Squares a float32 tensor on the GPU, and sums the squares over all ranks.

#include <cuda_runtime.h>
#include <rankrun/module.h>

namespace {

constexpr int kBlocks = 1024;
constexpr int kThreads = 256;

__global__ void square(const float* in, float* out, int64_t count) {
  for (int64_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += kBlocks * kThreads) {
    out[i] = in[i] * in[i];
  }
}

rankrun::Tensor sum_of_squares(const rankrun::Tensor& shard) {
  if (shard.device().device_type != kDLCUDA) {
    TVM_FFI_THROW(RuntimeError) << "this module needs a job with device: cuda";
  }
  rankrun::Tensor squares = rankrun::empty_like(shard);
  square<<<kBlocks, kThreads, 0, rankrun::cuda_stream()>>>(
      rankrun::data<float>(shard), rankrun::data<float>(squares), shard.numel());
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    TVM_FFI_THROW(RuntimeError) << "cannot launch the kernel: " << cudaGetErrorString(status);
  }

  // On the same stream, so it follows the kernel. rankrun waits for both before it uploads.
  rankrun::world().all_reduce(squares, squares);
  return squares;
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(main, sum_of_squares);
