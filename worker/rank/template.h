#pragma once

#include "worker/runtime/runtime.h"

namespace rankrun {

// The life of a template process, which starts with the descriptors of template_channel.h. It loads
// the job's heavy libraries once, then forks a process for each order until its supervisor is gone,
// and takes every process below it along when it ends. It must stay single-threaded, and never
// initialises MPI, CUDA or S3, runs user code or holds the token.
int run_template(Runtime& runtime);

}  // namespace rankrun
