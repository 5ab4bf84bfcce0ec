#pragma once

#include <functional>
#include <string>

#include "operator/link/http.h"

namespace rankrun::controller {

// Serves /healthz, /readyz and /metrics until it is destroyed. Port 0 picks a free one. The
// functions are called from the server's threads.
link::HttpServer serve_probes(const std::string& address, int port, std::function<bool()> ready,
                              std::function<std::string()> metrics);

}  // namespace rankrun::controller
