// A plain MPI program whose rank 1 is late. With "slow" it comes to each of many calls a little
// late; with "absent" never; and with "leaves" it goes to MPI_Finalize instead. With "gloo"
// it never comes, and rank 0 sleeps as in that library, where only a stop shows its frames.

#include <mpi.h>
#include <unistd.h>

#include <string_view>

namespace gloo::transport::test {
void waitRecv() { ::pause(); }  // NOLINT(readability-identifier-naming)
}  // namespace gloo::transport::test

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const std::string_view mode = argv[1];
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int steps = rank == 1 && mode == "leaves" ? 0 : 12;
  for (int step = 0, sum = 0; step < steps; ++step) {
    if (rank == 1) mode == "slow" ? ::usleep(500'000) : ::pause();
    if (mode == "gloo") gloo::transport::test::waitRecv();
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
