#pragma once

#include <mpi.h>

#include <array>
#include <string>
#include <string_view>

#include "common/base/error.h"
#include "data/tensor/tensor.h"
#include "worker/collective/connect.h"
#include "worker/collective/transport.h"

namespace rankrun::worker::collective {

// Throws a CollectiveError with MPICH's account of it unless a call succeeded.
inline void check_mpi(int status, std::string_view operation) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(Reason::CollectiveError, "{} failed in MPICH: {}", operation, text.data());
}

// MPI's life in a rank's process.

// Initialises MPI through the supervisor's PMI socket. After it, MPI returns its errors.
void start_mpi(const Meeting& meeting);
void finish_mpi();

// "5.0.2"
std::string mpich_version();

// MPICH waits by spinning, which starves the awaited rank wherever ranks outnumber cores, and a pod
// cannot know whether they do. A hook in MPICH's progress loop gives the core away once a wait has
// been idle for a while. It serves a module's own MPI calls too.

void start_patience();

// Must precede MPI_Finalize, which waits for the hook to end.
void stop_patience();

// MPI's names for a reducible dtype, and for any op but Average on it.
MPI_Datatype mpi_type(DType dtype);
MPI_Op mpi_op(DType dtype, ReduceOp op);

void merge_ballots(Ballot& ballot, MPI_Comm comm);

}  // namespace rankrun::worker::collective
