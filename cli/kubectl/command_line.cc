#include "cli/kubectl/command_line.h"

#include <algorithm>
#include <ranges>

#include "common/api/limits.h"
#include "common/api/spec.h"
#include "common/base/host.h"

namespace rankrun::kubectl {
namespace {

using console::as_duration;

// As in kubectl, such a flag takes one value and can be repeated.
CLI::Option* repeatable(CLI::Option* option) { return option->allow_extra_args(false); }

const CLI::IsMember& is_device() {
  static const CLI::IsMember kCheck({"cpu", "cuda"});
  return kCheck;
}

void declare_cluster(CLI::App& app, ClusterFlags& flags) {
  const auto add = [&](const char* names, auto& value, const char* help) {
    return app.add_option(names, value, help)->group("As for kubectl");
  };
  add("-n,--namespace", flags.name_space, "The namespace");
  add("--kubeconfig", flags.kubeconfig, "Else KUBECONFIG, else ~/.kube/config");
  add("--context", flags.choice.context, "The kubeconfig's context to use");
  add("--cluster", flags.choice.cluster, "The kubeconfig's cluster to use");
  add("--user", flags.choice.user, "The kubeconfig's user to use");
  add("-s,--server", flags.server, "The API server's URL");
  add("--token", flags.token, "A bearer token");
  CLI::Option* as_user = add("--as", flags.as_user, "A user to impersonate");
  repeatable(add("--as-group", flags.as_groups, "A group to impersonate"))->needs(as_user);
  add("--certificate-authority", flags.authority, "The file of the server's authority");
  add("--client-certificate", flags.certificate, "The file of a client certificate");
  add("--client-key", flags.private_key, "The file of its key");
  add("--tls-server-name", flags.tls_name, "The name in the server's certificate");
  as_duration(add("--request-timeout", flags.request_seconds, "For each request, as 10s"), 0);
  app.add_flag("--insecure-skip-tls-verify", flags.insecure, "Trust any certificate")
      ->group("As for kubectl");
}

void declare_run(CLI::App& app, RunOptions& options) {
  CLI::App& run =
      *app.add_subcommand("run", "Upload a job's files, run it and download its results");
  run.footer(
      "A command for the ranks to run follows --. `kubectl rankrun --help` has kubectl's flags.");
  run.add_option("manifest,-f,--filename", options.manifest, "A RankJob, or - for standard input");
  run.add_option(
      "--staging", options.staging,
      "s3://BUCKET/FOLDER for local files, in place of a port-forward; it is remembered");
  run.add_option("--name", options.name, "The job's name, in place of the manifest's");
  run.add_flag("--replace", options.replaces, "Delete a job of the same name first");
  run.add_flag("--keep", options.keeps, "Leave the job and its staged files");
  run.add_flag("--no-logs", options.hides_logs, "Do not show the ranks' output");
  run.add_option("--junit", options.junit_path, "Write a test case for each item, or for the job");
  console::declare_job_flags(run, options.flags);
  run.callback([&run, &options] {
    console::check_job_flags(run, options.flags, !options.manifest.empty());
  });
}

void declare_logs(CLI::App& app, LogsOptions& options) {
  CLI::App& logs = *app.add_subcommand("logs", "Show the output of a job's ranks, merged");
  logs.add_option("job", options.job, "The job's name")->required();
  logs.add_flag("-f,--follow", options.follows, "Go on until the job ends, through restarts");
  CLI::Option* ranks = repeatable(logs.add_option("-r,--rank", options.ranks, "Only these, as 0,3"))
                           ->delimiter(',')
                           ->check(CLI::Range(0, kMaxRanks - 1).description(""));
  logs.add_flag("--guilty", options.only_guilty, "Only the rank that caused the last failure")
      ->excludes(ranks);
  logs.add_option("--tail", options.tail, "Only this many of each pod's last lines");
  logs.add_flag("--timestamps", options.shows_times, "Begin each line with its time");
}

void declare_fetch(CLI::App& app, FetchOptions& options) {
  CLI::App& fetch = *app.add_subcommand("fetch", "Download a job's outputs, checked by its report");
  CLI::Option* job = fetch.add_option("job", options.job, "The job's name");
  fetch.add_option("--report", options.report, "The report's URI, for a job that is gone")
      ->excludes(job);
  fetch.add_option("--to", options.folder, "The folder for the files")->capture_default_str();
  fetch.callback([&options] {
    if (options.job.empty() && options.report.empty())
      throw CLI::RequiredError("A job or --report");
  });
}

void declare_smoke(CLI::App& app, SmokeOptions& options) {
  CLI::App& smoke =
      *app.add_subcommand("smoke", "Check the cluster with an all-reduce across its nodes");
  SmokeFlags& flags = options.flags;
  smoke.add_option("--device", flags.device)->check(is_device())->capture_default_str();
  CLI::Option* resource =
      smoke.add_option("--gpu-resource", flags.gpu.resource, "In place of nvidia.com/gpu");
  smoke
      .add_option("--gpu-claim-template", flags.gpu.claim_template,
                  "A ResourceClaimTemplate; needs --pods")
      ->excludes(resource);
  smoke.add_option("--pods", flags.pods, "By default, one on each node that fits")
      ->check(CLI::Range(1, kMaxPods));
  smoke.add_option("--ranks-per-pod", flags.ranks_per_pod)
      ->check(CLI::Range(1, kMaxRanks))
      ->capture_default_str();
  smoke.add_option("--mib", flags.mebibytes, "The size of each rank's tensor")
      ->check(CLI::Range(1, 4096))
      ->capture_default_str();
  as_duration(smoke.add_option("--timeout", flags.timeout_seconds, "5m by default"), 1);
  repeatable(smoke.add_option("--node-selector", flags.node_selector, "KEY=VALUE of the nodes"))
      ->delimiter(',');
  smoke.add_option("--queue", flags.queue, "A LocalQueue of Kueue's");
  smoke.add_option("--junit", options.junit_path, "Write the result as a JUnit file");
  smoke.add_flag("--skip-env-from", flags.skips_env_from, "Leave out the job defaults' envFrom");
  smoke.add_flag("--keep", options.keeps, "Leave the job and its pods");
}

}  // namespace

CommandLine::CommandLine() {
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(1);
  app.fallthrough();
  app.add_option("-o,--output", output, "Print the result as JSON")->check(CLI::IsMember({"json"}));
  declare_cluster(app, cluster);
  declare_run(app, run);
  app.add_subcommand("status", "Show each rank's pod, node, device and stage, and what has failed")
      ->add_option("job", status_job, "The job's name")
      ->required();
  app.add_subcommand("stacks", "Show where in its code each rank is, with equal stacks merged")
      ->add_option("job", status_job, "The job's name")
      ->required();
  declare_logs(app, logs);
  declare_fetch(app, fetch);
  declare_smoke(app, smoke);
}

void CommandLine::parse(std::vector<std::string> words) {
  console::take_command(words, run.flags);
  std::ranges::reverse(words);
  app.parse(words);
  if (!run.flags.command.empty() && !app.got_subcommand("run")) {
    throw CLI::ExtrasError(app.get_name(), run.flags.command);
  }
}

}  // namespace rankrun::kubectl
