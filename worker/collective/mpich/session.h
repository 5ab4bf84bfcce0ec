#pragma once

#include <string>

#include "worker/collective/connect.h"

// MPI's life in a rank's process.
namespace rankrun {

// Initialises MPI through the supervisor's PMI socket. After it, MPI returns its errors.
void start_mpi(const Meeting& meeting);
void finish_mpi();

// "5.0.2"
std::string mpich_version();

}  // namespace rankrun
