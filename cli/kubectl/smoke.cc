#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <set>
#include <thread>

#include "cli/console/junit.h"
#include "cli/console/narrator.h"
#include "cli/kubectl/commands.h"
#include "cli/kubectl/outputs.h"
#include "cli/kubectl/pod_logs.h"
#include "common/api/job.h"
#include "common/api/limits.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "operator/controller/kueue.h"
#include "operator/controller/names.h"
#include "operator/kube/object.h"

namespace rankrun::kubectl {
namespace {

using controller::kGpuResource;

// The plugin keeps the time limit itself, so that the pods are still there to be looked at. The
// job's own deadline is this much later, in case the plugin is killed.
constexpr int kAfterlife = 60;

// Where worker/smoke is in every worker image.
constexpr const char* kSmokeModule = "file:///opt/rankrun/lib/modules/smoke.so";

std::string gpu_resource(const SmokeFlags& flags) {
  return flags.gpu.resource.empty() ? kGpuResource : flags.gpu.resource;
}

// A node that is cordoned or not ready has a taint too.
bool takes_pod(const Json& node, const SmokeFlags& flags) {
  if (kube::text(node, {"metadata", "labels", "kubernetes.io/arch"}) != "amd64") return false;
  const bool wants_gpus = flags.device == "cuda";
  for (const Json& taint : kube::field(node, {"spec", "taints"})) {
    const std::string key = kube::text(taint, {"key"});
    const bool is_tolerated = wants_gpus && (key == kGpuResource || key == gpu_resource(flags));
    if (kube::text(taint, {"effect"}) != "PreferNoSchedule" && !is_tolerated) return false;
  }
  const Json& gpus = kube::field(node, {"status", "allocatable", gpu_resource(flags)});
  return !wants_gpus ||
         (!gpus.is_null() && kube::thousandths_of(gpus) >= 1000.0L * flags.ranks_per_pod);
}

int count_nodes(const Target& target, const SmokeFlags& flags) try {
  const Json nodes = target.client.get(
      "/api/v1/nodes", {{"labelSelector", fmt::format("{}", fmt::join(flags.node_selector, ","))}});
  int count = 0;
  for (const Json& node : kube::field(nodes, {"items"})) count += takes_pod(node, flags) ? 1 : 0;
  return count;
} catch (const kube::ApiError& error) {
  if (error.reason() != Reason::AccessDenied) throw;
  throw Error(error.reason(), "{}; with --pods, the nodes need not be listed", error.what());
}

// It only chooses the nodes, so that a job's own pod is what is tested.
Json smoke_pod(const std::string& name, const SmokeFlags& flags) {
  // Nodes without GPUs count for the spread too, and would keep a second pod from those with some.
  const bool must_spread = flags.device == "cpu" || !flags.pods;
  const Json spread = {{"topologyKey", "kubernetes.io/hostname"},
                       {"maxSkew", 1},
                       {"whenUnsatisfiable", must_spread ? "DoNotSchedule" : "ScheduleAnyway"},
                       {"nodeTaintsPolicy", "Honor"},
                       {"labelSelector", {{"matchLabels", {{controller::kJobLabel, name}}}}}};
  Json spec = {{"topologySpreadConstraints", Json::array({spread})}};
  if (flags.skips_env_from) {
    spec["containers"].push_back(
        {{"name", controller::kWorkerContainer}, {"envFrom", Json::array()}});
  }
  for (const std::string& pair : flags.node_selector) {
    const size_t sign = pair.find('=');
    if (sign == pair.npos) throw Error(Reason::InvalidSpec, "--node-selector takes KEY=VALUE");
    spec["nodeSelector"][pair.substr(0, sign)] = pair.substr(sign + 1);
  }
  return {{"spec", spec}};
}

constexpr int kDiagnosedLines = 10;
constexpr size_t kDiagnosedPods = 32;

Failure out_of_time(const Status& status, double seconds) {
  std::string state = "no operator has taken the job; does one run, and watch this namespace?";
  if (const Condition* ready = find_condition(status, "Ready")) {
    state = ready->status ? "the ranks have met, but their all-reduce has not ended"
                          : fmt::format("{}: {}", ready->reason, ready->message);
  }
  return {Reason::DeadlineExceeded,
          fmt::format("the test did not end within {:g} s; {}", seconds, state)};
}

// The job's last status, as a failure if the time runs out first.
Status await_end(RemoteJob& job, double seconds, const std::stop_token& interruption) {
  std::stop_source stop;
  const std::stop_callback pass_on(interruption, [&] { stop.request_stop(); });
  const std::jthread timer([&](const std::stop_token& done) {
    if (kube::sleep_for(std::chrono::ceil<kube::Delay>(Seconds(seconds)), done))
      stop.request_stop();
  });
  console::Narrator narrator(job.job().name);
  job.follow(stop.get_token(), [&](const Status& status) { narrator.follow(status); });
  Status status = job.status();
  if (is_terminal(status.phase)) return status;
  heed(interruption);
  status.failure = out_of_time(status, seconds);
  status.phase = Phase::Failed;
  status.timings["total"] = seconds;
  return status;
}

void print_warnings(const RemoteJob& job, const std::vector<RemotePod>& pods) {
  std::set<std::string> uids{job.job().uid};
  for (const RemotePod& pod : pods) uids.insert(pod.record.uid);
  const Target& target = job.target();
  const Json events =
      target.client.get(kube::kEvents.path(target.name_space), {{"fieldSelector", "type=Warning"}});
  for (const Json& event : kube::field(events, {"items"})) {
    if (!uids.contains(kube::text(event, {"involvedObject", "uid"}))) continue;
    fmt::print(stderr, "Warning {} on {}: {}\n", kube::text(event, {"reason"}),
               kube::text(event, {"involvedObject", "name"}), kube::text(event, {"message"}));
  }
}

void diagnose(const RemoteJob& job) try {
  print_status(job, stderr);
  std::vector<RemotePod> pods = job.pods();
  print_warnings(job, pods);
  const std::string guilty = job.status().failure.value_or(Failure{}).pod;
  std::ranges::stable_partition(pods,
                                [&](const RemotePod& pod) { return pod.record.name == guilty; });
  pods.resize(std::min(pods.size(), kDiagnosedPods));
  for (const LogLine& line : merged_logs(job, pods, kDiagnosedLines)) {
    fmt::print(stderr, "{}{}\n", line.prefix, line.text);
  }
} catch (const Error& error) {
  say("the diagnosis is incomplete: {}", error.what());
}

// Bandwidths are in bytes a second. That of the bus is what each rank sends, as nccl-tests has it.
Json verdict_of(const RemoteJob& job, const Status& status, const SmokeFlags& flags) {
  std::set<std::string> nodes;
  for (const RemotePod& pod : job.pods()) nodes.insert(pod.record.node);
  nodes.erase("");
  const int ranks = job.job().spec.ranks;
  Json verdict = {{"passed", status.phase == Phase::Succeeded},
                  {"device", flags.device},
                  {"ranks", ranks},
                  {"nodes", nodes},
                  {"bytes", int64_t{flags.mebibytes} << 20},
                  {"status", status}};
  if (status.benchmark) {
    const double bandwidth = std::ldexp(flags.mebibytes, 20) / status.benchmark->median;
    verdict["seconds"] = status.benchmark->median;
    verdict["bandwidth"] = bandwidth;
    verdict["busBandwidth"] = bandwidth * 2 * (ranks - 1) / ranks;
  }
  return verdict;
}

void print_verdict(const Json& verdict, const Status& status, const SmokeFlags& flags) {
  if (status.phase == Phase::Failed) return fmt::print("FAILED: {}\n", describe(*status.failure));
  fmt::print("PASSED: {} on {} ({}) summed {} MiB correctly\n", counted(verdict["ranks"], "rank"),
             counted(std::ssize(verdict["nodes"]), "node"), flags.device, flags.mebibytes);
  fmt::print("One all-reduce takes {:.3g} ms: {:.3g} GB/s, and {:.3g} GB/s on the bus\n",
             verdict["seconds"].get<double>() * 1e3, verdict["bandwidth"].get<double>() / 1e9,
             verdict["busBandwidth"].get<double>() / 1e9);
}

void report(const Context& context, const SmokeOptions& options, RemoteJob& job, Status& status) {
  say("{}: starting {} in {}", job.job().name, counted(job.job().spec.ranks, "rank"),
      counted(pod_count(job.job().spec), "pod"));
  status = await_end(job, options.flags.timeout_seconds, context.interruption);
  if (status.phase == Phase::Failed) diagnose(job);
  const Json verdict = verdict_of(job, status, options.flags);
  context.prints_json ? console::print_json(verdict)
                      : print_verdict(verdict, status, options.flags);
}

}  // namespace

Json smoke_job(const Target& target, const SmokeFlags& flags) {
  if (flags.gpu != GpuRequest{} && flags.device != "cuda") {
    throw Error(Reason::InvalidSpec, "--gpu-resource and --gpu-claim-template need --device cuda");
  }
  if (!flags.gpu.claim_template.empty() && !flags.pods) {
    throw Error(Reason::InvalidSpec,
                "--gpu-claim-template needs --pods: a node does not show which claims it can meet");
  }
  const std::string name = "smoke-" + random_hex(3);
  const Json pod = smoke_pod(name, flags);
  int pods = flags.pods ? *flags.pods : std::min(count_nodes(target, flags), kMaxPods);
  if (pods == 0) {
    const bool wants_gpus = flags.device == "cuda";
    throw Error(Reason::SystemError,
                "no untainted x86-64 node{} fits the test; with --pods, it waits for one{}",
                wants_gpus ? " with enough " + gpu_resource(flags) : "",
                wants_gpus ? ". --gpu-resource and --gpu-claim-template ask for other GPUs" : "");
  }
  if (!flags.pods && flags.device == "cpu") pods = std::max(pods, 2);

  const int64_t seconds = std::llround(std::ceil(flags.timeout_seconds));
  Json job = {{"apiVersion", kApiVersion},
              {"kind", kKind},
              {"metadata", {{"name", name}}},
              {"spec",
               {{"module", kSmokeModule},
                {"device", flags.device},
                {"ranks", pods * flags.ranks_per_pod},
                {"ranksPerPod", flags.ranks_per_pod},
                {"arguments", Json::array({{{"int", flags.mebibytes}}})},
                {"benchmark", {{"number", 1}, {"repeat", 5}}},
                {"backoffLimit", 0},
                {"activeDeadlineSeconds", seconds + kAfterlife},
                {"ttlSecondsAfterFinished", 24 * 3600},
                {"podTemplate", pod}}}};
  const auto& [resource, claim_template] = flags.gpu;
  if (!resource.empty()) job["spec"]["gpu"]["resource"] = resource;
  if (!claim_template.empty()) job["spec"]["gpu"]["claimTemplate"] = claim_template;
  if (!flags.queue.empty()) job["metadata"]["labels"][controller::kueue::kQueueLabel] = flags.queue;
  return job;
}

int smoke_command(const Context& context, const SmokeOptions& options) {
  std::optional<console::JunitFile> junit;
  if (!options.junit_path.empty()) junit.emplace(options.junit_path);
  std::optional<RemoteJob> job;
  Status status;
  try {
    const Target target = find_target(context.cluster);
    const Json object = smoke_job(target, options.flags);
    parse_job(object);
    job = RemoteJob::create(target, object);
    report(context, options, *job, status);
  } catch (const Error& error) {
    // Whatever keeps the test from running fails it, in the JUnit file too.
    status = {.phase = Phase::Failed, .failure = Failure{error.reason(), error.what()}};
    context.prints_json ? console::print_json({{"passed", false}, {"status", status}})
                        : print_verdict({}, status, options.flags);
  }
  if (junit) junit->add({.name = "smoke-" + options.flags.device}, status, {});
  if (job && options.keeps) say("{}: kept the job", job->job().name);
  if (job && !options.keeps) job->discard();
  if (status.phase == Phase::Succeeded) return console::kSucceeded;
  return !job && status.failure->reason == Reason::InvalidSpec ? console::kInvalid
                                                               : console::kFailed;
}

}  // namespace rankrun::kubectl
