// A plain MPI program that knows nothing of rankrun but its two files: it sums the numbers in the
// ranks' inputs. The message is large enough for MPICH to copy it straight between processes.

#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <vector>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  while (argc > 1) {  // With any argument it waits to be killed.
    std::cout << "holding\n" << std::flush;
    ::pause();
  }
  long number = 0;
  if (!(std::ifstream(std::getenv("RANKRUN_INPUT")) >> number)) MPI_Abort(MPI_COMM_WORLD, 9);
  std::vector<long> numbers(1 << 18, number);
  MPI_Allreduce(MPI_IN_PLACE, numbers.data(), numbers.size(), MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  std::ofstream(std::getenv("RANKRUN_OUTPUT")) << rank << ' ' << numbers.back();
  MPI_Finalize();
}
