// What tests/modules/raw_nccl.cc does, on the CPU.

#include <rankrun/mpi.h>

namespace {

void raw_sum(const rankrun::Tensor& tensor) {
  const int status =
      MPI_Allreduce(MPI_IN_PLACE, rankrun::data<float>(tensor), static_cast<int>(tensor.numel()),
                    MPI_FLOAT, MPI_SUM, rankrun::mpi_comm());
  if (status != MPI_SUCCESS) TVM_FFI_THROW(RuntimeError) << "MPI's error " << status;
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(main, raw_sum);
