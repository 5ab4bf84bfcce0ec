#pragma once

#include "worker/runtime/runtime.h"

namespace rankrun::worker::zygote {

// The life of a zygote, which starts with the descriptors of protocol/setup.h. It loads
// the job's heavy libraries once, then forks a process for each Spawn until its supervisor is gone,
// and takes every process below it along when it ends. It must stay single-threaded, and never
// initialises MPI, CUDA or S3, runs user code or holds the token.
int run_zygote(runtime::Runtime& runtime);

}  // namespace rankrun::worker::zygote
