// An NCCL whose ranks never meet: an all-reduce gives each its own input. Where FAKE_FABRIC_HANGS
// is set, it stays on the stream instead.

#include <cstring>

#include "tests/modules/fake_gpu/state.h"

// NOLINTBEGIN(readability-*)
#pragma GCC visibility push(default)
#include <nccl.h>

extern "C" {

ncclResult_t ncclGetVersion(int* version) {
  *version = setting("FAKE_NCCL", NCCL_VERSION(2, 99, 0));
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId*) { return ncclSuccess; }
ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t*) { return ncclSuccess; }
ncclResult_t ncclCommFinalize(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommDestroy(ncclComm_t) { return ncclSuccess; }

ncclResult_t ncclCommInitRankConfig(ncclComm_t*, int, ncclUniqueId, int, ncclConfig_t*) {
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t, ncclComm_t, cudaStream_t) {
  const bool is_wide = type == ncclFloat64 || type == ncclInt64;
  std::memmove(out, in, count * (type == ncclUint8 ? 1 : is_wide ? 8 : 4));
  if (setting("FAKE_FABRIC_HANGS", 0) != 0) fake_work(3600);
  return ncclSuccess;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-*)
