#include "operator/controller/run.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "common/base/crypto.h"
#include "common/base/host.h"
#include "common/base/text.h"
#include "operator/controller/controller.h"
#include "operator/controller/worker_service.h"
#include "operator/kube/leader.h"

namespace rankrun::controller {
namespace {

using namespace std::chrono_literals;

constexpr int kWorkerThreads = 16;

std::string replica_identity() { return fmt::format("{}_{}", host_name(), random_hex(4)); }

auto once_reachable(const std::stop_token& stop, const auto& read) {
  kube::Backoff backoff(100ms, 5s);
  while (true) {
    try {
      return read();
    } catch (const kube::ApiError& error) {
      if (!error.transient() || stop.stop_requested()) throw;
      kube::log::warning("waiting for the API server", {{"error", error.what()}});
      kube::sleep_for(backoff.next(), stop);
    }
  }
}

}  // namespace

using kube::Json;

std::string installation_key(const kube::Client& client, const std::string& name_space,
                             const std::string& secret) {
  constexpr size_t kKeyBytes = 32;
  const std::string path = kube::kSecrets.path(name_space, secret);
  while (true) {
    Json object = client.find(path);
    const std::string stored = kube::text(object, {"data", "key"});
    if (!stored.empty()) return kube::from_base64(stored);

    const bool exists = !object.is_null();
    if (!exists)
      object = {{"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", {{"name", secret}}}};
    object["data"]["key"] = kube::to_base64(random_hex(kKeyBytes));
    try {
      exists ? client.update(path, object) : client.create(kube::kSecrets.path(name_space), object);
    } catch (const kube::ApiError& error) {
      if (!error.conflict()) throw;
    }
  }
}

std::string service_address(const kube::Client& client, const std::string& name_space,
                            const std::string& service) {
  const Json object = client.get(kube::kServices.path(name_space, service));
  const std::string address = kube::text(object, {"spec", "clusterIP"});
  const Json& ports = kube::field(object, {"spec", "ports"});
  if (address.empty() || address == "None" || ports.empty()) {
    throw Error(Reason::SystemError, "Service {}/{} has no cluster IP and port for workers to dial",
                name_space, service);
  }
  return endpoint_of(address, std::to_string(kube::integer(ports[0], {"port"})));
}

std::string with_default_port(const std::string& address, int port) {
  const bool bare_ipv6 = !address.starts_with('[') && std::ranges::count(address, ':') > 1;
  const bool has_port = !bare_ipv6 && address.contains(':') && !address.ends_with(']');
  try {
    const kube::Server parts =
        kube::server_at("http://" + (bare_ipv6 ? "[" + address + "]" : address));
    if (!parts.path_prefix.empty()) throw Error(Reason::SystemError, "it has a path");
    return endpoint_of(parts.host, std::to_string(has_port ? parts.port : port));
  } catch (const Error&) {
    throw Error(Reason::SystemError, "the address \"{}\" is not HOST or HOST:PORT", address);
  }
}

net::HttpServer serve_probes(const std::string& address, int port, std::function<bool()> ready,
                             std::function<std::string()> metrics) {
  constexpr int kThreads = 4;
  constexpr size_t kMaxBodyBytes = 1024;
  const auto respond = [ready = std::move(ready),
                        metrics = std::move(metrics)](const net::Request& request) {
    if (request.path == "/metrics") {
      return net::Response{200, metrics(), net::kMetricsType};
    }
    const bool is_well = request.path == "/healthz" || ready();
    return is_well ? net::Response{200, "ok\n"} : net::Response{503, "not ready\n"};
  };
  return {address, port, kThreads, kMaxBodyBytes, {.get = {"/healthz", "/readyz", "/metrics"}},
          respond};
}

void run_operator(const Options& options, const std::stop_token& stop) {
  PodSettings settings{.images = parse_images(options.worker_image, options.variant_images),
                       .image_pull_policy = options.worker_image_pull_policy,
                       .gpu_runtime_class = options.gpu_runtime_class,
                       .metrics_port = options.worker_metrics_port,
                       .placement_timeout = std::chrono::seconds(options.placement_timeout_seconds),
                       .has_network_policy = !options.lacks_network_policy,
                       .metrics_from = options.metrics_from};
  if (!Json::parse(options.metrics_from, nullptr, /*allow_exceptions=*/false).is_array()) {
    throw Error(Reason::InvalidSpec, "--metrics-from must be a JSON list of NetworkPolicy peers");
  }
  if (!options.job_defaults.empty()) {
    settings.default_template = read_job_defaults(options.job_defaults);
  }
  const kube::Config config = kube::load_config(options.kubeconfig, {options.context});
  const std::string home = options.name_space.empty() ? config.name_space : options.name_space;

  Metrics metrics;
  const kube::Client lasting(
      config, [&](std::string_view method, int code) { metrics.api_responded(method, code); });
  const kube::Client client = lasting.until(stop);
  Cluster cluster(lasting, options.watch_namespace, metrics);
  std::atomic<bool> serving = false;
  const net::HttpServer probes = serve_probes(
      options.bind_address, options.metrics_port, [&] { return serving && !stop.stop_requested(); },
      [&] {
        return metrics.render(cluster.jobs().with_prefix(""), cluster.pools().with_prefix(""));
      });

  const std::string key =
      once_reachable(stop, [&] { return installation_key(client, home, options.key_secret); });
  settings.is_user_assigned =
      once_reachable(stop, [&] { return !client.find("/apis/security.openshift.io").is_null(); });
  WorkerService service(client, cluster, metrics, key);
  const net::HttpServer server =
      link::serve(options.bind_address, options.worker_port, key, service, kWorkerThreads);
  settings.operator_address =
      options.advertise_address.empty()
          ? once_reachable(stop, [&] { return service_address(client, home, options.service); })
          : with_default_port(options.advertise_address, server.port());
  kube::log::info("listening", {{"version", version()},
                                {"workerPort", std::to_string(server.port())},
                                {"metricsPort", std::to_string(probes.port())},
                                {"advertised", settings.operator_address}});

  while (!cluster.synced()) {
    if (!kube::sleep_for(20ms, stop)) return;
  }
  serving = true;
  kube::log::info("ready");

  const kube::Candidacy candidacy{home, options.lease_name, replica_identity(),
                                  std::chrono::seconds(options.lease_seconds)};
  kube::run_for_leader(lasting, candidacy, stop, [&](const std::stop_token& term) {
    Controller(lasting.until(term), cluster, metrics, settings, key).run(term);
  });
}

}  // namespace rankrun::controller
