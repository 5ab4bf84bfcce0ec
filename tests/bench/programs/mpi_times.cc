// The all-reduce of MPICH, called directly.

#include <mpi.h>

#include <tuple>

#include "data/tensor/tensor.h"
#include "tests/bench/programs/all_reduce_times.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  // As a rank starts it. With plain MPI_Init, MPICH picks an algorithm that is half as fast here.
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  print_all_reduce_times(rank, ranks, [](int64_t count) {
    // With huge pages, as a rank's tensors have.
    const rankrun::Buffer in = rankrun::allocate_host(count * sizeof(float));
    const rankrun::Buffer out = rankrun::allocate_host(count * sizeof(float));
    return std::tuple(reinterpret_cast<float*>(in.get()), reinterpret_cast<float*>(out.get()), [=] {
      MPI_Allreduce(in.get(), out.get(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    });
  });
  MPI_Finalize();
}
