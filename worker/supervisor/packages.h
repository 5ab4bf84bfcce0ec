#pragma once

#include "common/net/event_loop.h"
#include "worker/protocol/setup.h"

namespace rankrun::worker::supervisor {

// Installs the job's requirements, in the `resolved` versions if there are any, and notes them in
// the pod's software. The loop runs meanwhile. Returns early, with false, once `is_stopped` holds.
// Throws MissingRuntime with the resolver's message, or StorageError if an index is out of reach.
bool install_requirements(net::EventLoop& loop, Setup& setup,
                          const std::optional<Packages>& resolved,
                          const std::function<bool()>& is_stopped);

}  // namespace rankrun::worker::supervisor
