// IREE opens NCCL as libnccl.so, a name that only development packages install. This library has
// that name and needs the real one, so dlsym on it finds the NCCL that the rank itself uses.

#include <nccl.h>

// Keeps the linker from dropping the dependency.
extern "C" ncclResult_t rankrun_nccl_version(int* version) { return ncclGetVersion(version); }
