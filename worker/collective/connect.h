#pragma once

#include <chrono>
#include <memory>

#include "worker/collective/communicator.h"
#include "worker/device/device.h"
#include "worker/protocol/placement.h"

namespace rankrun::worker::collective {

// Sets the variables for any NCCL that the process or its children may load.
void configure_nccl(const Placement& placement);

// Loads the device's collective library without initialising it, so that the process can still
// fork. Called before any thread exists, so it may set the library's environment variables.
void preload_transport(DeviceKind device, const Placement& placement);

bool may_use_rdma(const Placement& placement);

struct Meeting {
  Placement placement;
  Store& store;
  int pmi_fd = -1;                  // A socket on which the supervisor serves PMI-1.
  std::chrono::seconds deadline{};  // How long NCCL may take to initialise.
};

// The communicator of all ranks: MPICH on the CPU, NCCL on CUDA. Every rank calls this once, and
// it returns when all have. `device` must outlive the result. Throws CollectiveError.
std::unique_ptr<Communicator> connect(Device& device, const Meeting& meeting);

}  // namespace rankrun::worker::collective
