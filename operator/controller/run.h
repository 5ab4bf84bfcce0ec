#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "common/net/http.h"
#include "operator/kube/client.h"

namespace rankrun::controller {

// What the operator reads from its own namespace when it starts.

// The installation key: `key` in this Secret. The first replica to find none makes one.
std::string installation_key(const kube::Client& client, const std::string& name_space,
                             const std::string& secret);

// The Service's cluster IP and first port, as "address:port".
std::string service_address(const kube::Client& client, const std::string& name_space,
                            const std::string& service);

// HOST or HOST:PORT as "host:port". An IPv6 address needs brackets only if a port follows.
std::string with_default_port(const std::string& address, int port);

// Serves /healthz, /readyz and /metrics until it is destroyed. Port 0 picks a free one. The
// functions are called from the server's threads.
net::HttpServer serve_probes(const std::string& address, int port, std::function<bool()> ready,
                             std::function<std::string()> metrics);

// The flags of rankrun-operator, which docs/operations/operator.md describes.
struct Options {
  std::string kubeconfig;
  std::string context;
  std::string name_space;
  std::string watch_namespace;
  std::string advertise_address;
  std::string service;
  std::string bind_address;
  int worker_port = 8081;
  int metrics_port = 8080;
  std::string worker_image;
  std::vector<std::string> variant_images;
  std::string worker_image_pull_policy = "IfNotPresent";
  std::string gpu_runtime_class;
  std::string job_defaults;
  int worker_metrics_port = 19741;
  int placement_timeout_seconds = 600;
  bool lacks_network_policy = false;
  std::string metrics_from = "[]";
  std::string key_secret = "rankrun-key";
  std::string lease_name = "rankrun";
  int lease_seconds = 15;
};

// One replica's life, until `stop`. It waits for an API server that is away, and throws if it is
// set up wrongly. The process must ignore SIGPIPE.
void run_operator(const Options& options, const std::stop_token& stop);

}  // namespace rankrun::controller
