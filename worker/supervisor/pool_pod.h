#pragma once

#include "worker/supervisor/supervisor.h"

namespace rankrun::worker::supervisor {

// The life of a pool's pod, whose own job is the pool's holder. It installs the pool's packages,
// and then serves one guest after another, with a zygote ready for each and nothing left of the
// last. Returns when the pod is told to stop. Throws if the pod cannot serve.
void hold_pool(const PodOptions& options, Assignment holder);

}  // namespace rankrun::worker::supervisor
