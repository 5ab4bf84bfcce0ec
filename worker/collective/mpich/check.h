#pragma once

#include <array>
#include <string_view>

#include <mpi.h>

#include "operator/base/error.h"

namespace rankrun {

// Throws a CollectiveError with MPICH's account of it unless a call succeeded.
inline void check_mpi(int status, std::string_view operation) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(Reason::CollectiveError, "{} failed in MPICH: {}", operation, text.data());
}

}  // namespace rankrun
