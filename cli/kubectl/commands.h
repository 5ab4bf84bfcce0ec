#pragma once

#include <cstdio>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "cli/console/command.h"
#include "cli/console/job_flags.h"
#include "cli/console/table.h"
#include "cli/kubectl/remote_job.h"
#include "cli/kubectl/target.h"
#include "common/api/json.h"

namespace rankrun::kubectl {

struct SmokeFlags {
  std::string device = "cpu";
  GpuRequest gpu;
  std::optional<int> pods;  // By default one on each node that fits.
  int ranks_per_pod = 1;
  int mebibytes = 16;
  double timeout_seconds = 300;
  std::vector<std::string> node_selector;  // KEY=VALUE
  std::string queue;
  bool skips_env_from = false;
};

// The RankJob of the smoke test. Without a number of pods it lists the nodes.
Json smoke_job(const Target& target, const SmokeFlags& flags);

// The commands of `kubectl rankrun`, which docs/start/plugin.md describes. Each returns the exit
// code.

// What every command gets.
struct Context {
  const ClusterFlags& cluster;
  bool prints_json;
  std::stop_token interruption;
  std::stop_token impatience;  // The second interruption.
};

struct RunOptions {
  std::string manifest;
  console::JobFlags flags;
  std::string name;
  std::string staging;
  std::string junit_path;
  bool replaces = false;
  bool keeps = false;
  bool hides_logs = false;
};

struct LogsOptions {
  std::string job;
  std::vector<int> ranks;
  int tail = -1;
  bool follows = false;
  bool only_guilty = false;
  bool shows_times = false;
};

struct FetchOptions {
  std::string job;
  std::string report;
  std::string folder = ".";
};

struct SmokeOptions {
  SmokeFlags flags;
  std::string junit_path;
  bool keeps = false;
};

int run_command(const Context& context, const RunOptions& options);
int status_command(const Context& context, const std::string& job);
int stacks_command(const Context& context, const std::string& job);
int logs_command(const Context& context, const LogsOptions& options);
int fetch_command(const Context& context, const FetchOptions& options);
int smoke_command(const Context& context, const SmokeOptions& options);

// How the job stands, and each rank's pod, node, device and stage.
void print_status(const RemoteJob& job, std::FILE* file);

// The seconds of each stage, in the order of a job's life.
void print_timings(const Status& status, std::FILE* file);

}  // namespace rankrun::kubectl
