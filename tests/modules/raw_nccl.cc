// Calls NCCL itself.

#include <rankrun/nccl.h>

namespace {

// Sums a float32 tensor over all ranks, in place.
void raw_sum(const rankrun::Tensor& tensor) {
  ncclComm_t comm = rankrun::nccl_comm();
  auto* data = rankrun::data<float>(tensor);
  ncclResult_t state =
      ncclAllReduce(data, data, tensor.numel(), ncclFloat32, ncclSum, comm, rankrun::cuda_stream());
  while (state == ncclInProgress) ncclCommGetAsyncError(comm, &state);
  if (state != ncclSuccess) TVM_FFI_THROW(RuntimeError) << ncclGetErrorString(state);
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(main, raw_sum);
