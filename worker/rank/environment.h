#pragma once

#include <string>
#include <vector>

#include "common/base/fd.h"
#include "worker/device/device.h"
#include "worker/protocol/setup.h"

namespace rankrun::worker::rank {

// Open MPI is told to use this component, which it lacks. So it says the name and fails to start.
inline constexpr const char* kNoOpenMpi = "rankrun_cannot_start_open_mpi";

// For rank 0: puts in the store where PyTorch, nvFuser and JAX are to meet, and returns the sockets
// that keep those ports free.
[[nodiscard]] std::vector<Fd> reserve_ports(const Pod& pod, Store& store);

// The placement as programs are told it. They take the local rank for their GPU's number, so on
// CUDA it is that. Where ranks outnumber GPUs, each round of dealing them out is a host of its own.
Placement seat(Placement placement, const Device& device);

// After the next barrier: sets the variables by which frameworks find their GPU and their peers.
void export_rank_variables(const SessionSpec& spec, const Placement& placement,
                           const Device& device, Store& store);

// Sets RANKRUN_ITEM, or removes it if there is none.
void export_item(const std::string& item);

}  // namespace rankrun::worker::rank
