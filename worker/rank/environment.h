#pragma once

#include <string>
#include <vector>

#include "common/base/fd.h"
#include "worker/device/device.h"
#include "worker/protocol/setup.h"

namespace rankrun::worker::rank {

// In a module, Open MPI is told to use this component, which it lacks. So it says the name and
// fails to start.
inline constexpr const char* kNoOpenMpi = "rankrun_cannot_start_open_mpi";

// For rank 0: puts in the store where PyTorch, nvFuser and JAX are to meet, and returns the sockets
// that keep those ports free.
[[nodiscard]] std::vector<Fd> reserve_ports(const Pod& pod, Store& store);

// The last rank puts in the store how many hosts its world has.
void count_hosts(const SessionSpec& spec, const Placement& placement, const Device& device,
                 Store& store);

// The placement as programs are told it. They take the local rank for their GPU's number, so on
// CUDA it is that. Where ranks outnumber GPUs, each round of dealing them out is a host of its own.
Placement seat(Placement placement, const Device& device);

// After the next barrier: sets the variables by which frameworks find their GPU and their peers.
void export_rank_variables(const SessionSpec& spec, const Placement& placement,
                           const Device& device, Store& store);

// For a command: the variables by which Open MPI finds the supervisor's PMIx server.
void export_pmix(const Placement& placement, Store& store);

// Where the supervisor puts those in its own copy of the store.
std::string pmix_key(int rank);

// Sets RANKRUN_ITEM, RANKRUN_INPUT and RANKRUN_OUTPUT, and removes those that are empty.
void export_call(const std::string& item, const std::string& input, const std::string& output);

}  // namespace rankrun::worker::rank
