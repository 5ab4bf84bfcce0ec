#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/api/worker.h"
#include "common/base/meters.h"
#include "common/net/http.h"
#include "worker/protocol/setup.h"

namespace rankrun::worker::supervisor {

std::vector<RankView> view_ranks(const Setup& setup, const PodMeters& meters);

// Serves a pod's meters from threads of its own: at /metrics for Prometheus, and at kRanksPath.
// `setup` and `meters` must outlive the server. Throws SystemError if the port is taken.
std::unique_ptr<net::HttpServer> export_meters(const Setup& setup, const PodMeters& meters,
                                               int port);

// For a pod that has no ranks yet, so that Prometheus does not take it to be down. Null for port 0.
std::unique_ptr<net::HttpServer> export_nothing(const std::string& address, int port);

}  // namespace rankrun::worker::supervisor
