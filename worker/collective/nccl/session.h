#pragma once

#include <nccl.h>

#include <chrono>
#include <optional>
#include <string_view>
#include <vector>

#include "data/tensor/tensor.h"
#include "worker/collective/transport.h"
#include "worker/device/device.h"

namespace rankrun::worker::collective {

// A rank's NCCL communicators. They are non-blocking: a call goes on in a thread of NCCL's, and
// must be settled before the next. Failures are CollectiveError.
class NcclSession {
 public:
  // `deadline` bounds opening and closing a communicator, which all its members are ready to do.
  NcclSession(Device& device, std::chrono::seconds deadline)
      : device_(device), deadline_(deadline) {}

  Device& device() const { return device_; }

  ncclComm_t open(const ncclUniqueId& id, int rank, int size);
  void close(ncclComm_t comm);

  // Waits until the call that returned `status` has put its work on the stream.
  static void settle(ncclComm_t comm, ncclResult_t status, std::string_view operation,
                     std::optional<std::chrono::seconds> limit = {});

  // Waits for the stream. A failed collective stays on it for ever, so this watches every
  // communicator meanwhile.
  void wait();

 private:
  Device& device_;
  std::chrono::seconds deadline_;
  std::vector<ncclComm_t> open_;
};

// Throws unless a call has succeeded or is in progress.
void check_nccl(ncclResult_t status, std::string_view operation);

// A fresh id for one communicator. This process serves the meeting of its members.
ncclUniqueId new_nccl_id();

// Whether NCCL has the reduction, and computes it as rankrun defines it.
bool nccl_reduces(DType dtype, ReduceOp op);

// NCCL's names for the dtype and the op of such a reduction.
ncclDataType_t nccl_type(DType dtype);
ncclRedOp_t nccl_op(ReduceOp op);

}  // namespace rankrun::worker::collective
