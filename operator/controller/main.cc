#include <malloc.h>

#include <csignal>

#include <CLI/CLI.hpp>

#include "common/base/host.h"
#include "common/base/threads.h"
#include "operator/controller/run.h"
#include "operator/kube/log.h"

namespace {

namespace kube = rankrun::kube;
using rankrun::controller::Options;

void declare_flags(CLI::App& app, Options& options, std::string& log_level) {
  const CLI::Range port(0, 65535);
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", std::string(rankrun::version()));
  app.add_option("--kubeconfig", options.kubeconfig, "Else KUBECONFIG, else the service account");
  app.add_option("--context", options.context, "The kubeconfig context, if not the current one");
  app.add_option("--namespace", options.name_space, "Holds the Lease, the key and the Service");
  app.add_option("--watch-namespace", options.watch_namespace, "Serve this namespace, not all");
  app.add_option("--advertise-address", options.advertise_address, "HOST[:PORT] that workers dial");
  app.add_option("--service", options.service, "Else, the Service whose cluster IP they dial");
  app.add_option("--bind-address", options.bind_address,
                 "Where both ports listen, if not everywhere");
  app.add_option("--worker-port", options.worker_port, "For workers")->check(port);
  app.add_option("--metrics-port", options.metrics_port, "For /metrics, /healthz and /readyz")
      ->check(port);
  app.add_option("--worker-image", options.worker_image, "Its name may hold {variant}")->required();
  app.add_option("--variant-image", options.variant_images, "VARIANT=IMAGE, an exception to that");
  app.add_option("--worker-image-pull-policy", options.worker_image_pull_policy)
      ->check(CLI::IsMember({"Always", "IfNotPresent", "Never"}));
  app.add_option("--gpu-runtime-class", options.gpu_runtime_class, "For pods with device: cuda");
  app.add_option("--job-defaults", options.job_defaults, "A JSON file with a podTemplate");
  app.add_option("--worker-metrics-port", options.worker_metrics_port, "In each pod; 0 for none")
      ->check(port);
  app.add_option("--placement-timeout-seconds", options.placement_timeout_seconds,
                 "How long a partly placed job keeps its pods; 0 for ever")
      ->check(CLI::NonNegativeNumber);
  app.add_flag("--no-network-policy", options.lacks_network_policy, "Give jobs no NetworkPolicy");
  app.add_option("--metrics-from", options.metrics_from, "Who may read pods' metrics, as JSON");
  app.add_option("--key-secret", options.key_secret, "The Secret with the installation key");
  app.add_option("--lease-name", options.lease_name, "The Lease that the leader holds");
  app.add_option("--lease-seconds", options.lease_seconds, "How long a silent leader is awaited")
      ->check(CLI::Range(2, 3600));
  app.add_option("--log-level", log_level)
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
  app.callback([&] {
    if (options.advertise_address.empty() && options.service.empty()) {
      throw CLI::RequiredError("--advertise-address or --service");
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  std::string log_level = "info";
  CLI::App app("Runs RankJobs on Kubernetes.", "rankrun-operator");
  declare_flags(app, options, log_level);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  kube::log::set_level(log_level);
  std::signal(SIGPIPE, SIG_IGN);
  ::mallopt(M_ARENA_MAX, 2);  // With an arena for each thread, freed JSON stays resident.

  const rankrun::StopOnSignal signals({SIGINT, SIGTERM});
  try {
    rankrun::controller::run_operator(options, signals.token());
  } catch (const std::exception& error) {
    if (!signals.token().stop_requested()) {
      kube::log::error("cannot run", {{"error", error.what()}});
      return 1;
    }
  }
  kube::log::info("stopped");
  return 0;
}
