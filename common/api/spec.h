#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/runtimes.h"
#include "common/api/sharding.h"

namespace rankrun::inline api {

enum class DeviceKind { Cpu, Cuda };
enum class GangScheduler { Volcano, Coscheduling, Native };

std::string_view name_of(DeviceKind device);

struct EnvVar {
  std::string name;
  std::string value;
  bool operator==(const EnvVar&) const = default;
};

// One more file for the ranks' working folder.
struct ExtraFile {
  std::string uri;
  std::string path;  // Within the working folder. With `extract`, the folder to unpack into.
  bool extract = false;
  bool operator==(const ExtraFile&) const = default;
};

// A file of weights, which a module knows by its scope.
struct ParameterFile {
  std::string scope;
  std::string uri;
  bool operator==(const ParameterFile&) const = default;
};

struct RuntimeOptions {
  std::string driver;  // Empty for the device's own.
  std::vector<ParameterFile> parameters;
  bool operator==(const RuntimeOptions&) const = default;
};

// How to time the function, with the meanings of TVM's time_evaluator.
struct Benchmark {
  int number = 3;
  int repeat = 1;
  int min_repeat_ms = 100;
  bool flush_cpu_cache = false;
  bool operator==(const Benchmark&) const = default;
};

// Many pieces of work for one set of ranks.
struct Items {
  int count = 0;                   // With a glob, 0 until its matches are listed.
  std::vector<std::string> names;  // Empty if they are numbered, or not listed yet.
  int ranks_each = 1;
  std::optional<int64_t> timeout_seconds;
  int max_failed = 0;
  std::string glob;
  bool resume = false;
  bool operator==(const Items&) const = default;
};

// The right answers, with the tolerances of numpy.testing.assert_allclose.
struct Expect {
  std::vector<std::string> outputs;
  double rtol = 1e-7;
  double atol = 0;
  bool operator==(const Expect&) const = default;
};

// Where a job's checkpoints go.
struct Checkpointing {
  std::string uri;  // Of a folder.
  int keep = 2;
  bool resume = false;

  bool operator==(const Checkpointing&) const = default;
};

// How the pods ask for their GPUs. At most one is set; with neither, by nvidia.com/gpu.
struct GpuRequest {
  std::string resource;
  std::string claim_template;
  bool operator==(const GpuRequest&) const = default;
};

// Keeps the pods in one domain: on nodes that have the same value of a label.
struct Topology {
  std::string label;
  bool is_required = false;
  bool operator==(const Topology&) const = default;
};

// How the pods get their nodes.
struct Scheduling {
  std::optional<GangScheduler> scheduler;
  std::string queue;
  std::optional<int64_t> placement_timeout_seconds;  // 0 is for ever.
  std::optional<Topology> topology;
  bool operator==(const Scheduling&) const = default;
};

// How a job's ranks lie in pods, and in groups. A group is the ranks that make one world: all of
// the job's, unless it has items.
struct Layout {
  int ranks = 1;
  int ranks_per_pod = 1;
  int ranks_per_group = 1;
};

// A RankJob's spec with its defaults filled in. URIs still hold their placeholders: uris.h expands
// them. docs/reference/job.md gives each field's meaning.
struct Spec {
  std::string module;         // Empty if the job has a command, a client or holds a pool.
  std::string module_sha256;  // Lower case, or empty.
  std::string runtime{kRuntimes.front().name};
  std::string function = "main";
  std::vector<std::string> command;
  std::string client;  // The SHA-256 of the secret of the Python client whose calls it serves.
  std::string pool;    // The RankPool in whose pods it runs, as a guest.
  std::string holds;   // The RankPool whose pods are this job's. It runs nothing of its own.
  std::vector<ExtraFile> files;
  std::vector<std::string> requirements;  // Lines of a requirements.txt.
  std::string requirements_uri;           // In their place.
  RuntimeOptions options;
  std::optional<Benchmark> benchmark;
  int ranks = 1;
  int ranks_per_pod = 1;
  DeviceKind device = DeviceKind::Cpu;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<Mesh> mesh;
  std::vector<Argument> arguments;
  std::vector<Result> results;
  std::string opaque_dtype;  // Empty if the job states none.
  std::optional<Expect> expect;
  std::optional<Items> items;
  std::string report;  // As written; report_uri() gives the default.
  std::optional<Checkpointing> checkpoint;
  std::vector<EnvVar> env;
  int backoff_limit = 3;
  int64_t start_deadline_seconds = 1800;
  std::optional<int64_t> active_deadline_seconds;
  std::optional<int64_t> ttl_seconds_after_finished;
  std::optional<int64_t> stall_timeout_seconds;
  bool suspend = false;
  int spares = 0;  // Only the operator reads it, and the next two.
  GpuRequest gpu;
  Scheduling scheduling;
  std::string pod_template;  // JSON text, or empty. Only the pod builder reads it.

  operator Layout() const { return {ranks, ranks_per_pod, items ? items->ranks_each : ranks}; }
  bool operator==(const Spec&) const = default;
};

// spec.mesh, or else the one axis "ranks".
Mesh mesh_of(const Spec& spec);

bool has_requirements(const Spec& spec);

// The ranks of one pod: first, first + 1, ..., first + count - 1.
struct RankRange {
  int first = 0;
  int count = 0;
};

int pod_count(Layout layout);
int pod_of_rank(Layout layout, int rank);
RankRange ranks_of_pod(Layout layout, int pod_index);
int group_size(Layout layout);
int group_count(Layout layout);

// A client has groups of any size side by side. Its nth of k ranks has the number
// k * kMaxRanks + n, and the index n.
int index_of_group(int group);
RankRange ranks_of_group(Layout layout, int group);
RankRange ranks_of_group_in_pod(Layout layout, int group, int pod_index);

// A match of a glob that has not been listed goes by its number.
std::string item_name(const Items& items, int index);
std::string longest_name(const Items& items);

}  // namespace rankrun::inline api
