#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/json.h"
#include "common/base/error.h"
#include "common/base/time.h"

namespace rankrun::inline api {

// The formatVersion of the report that status.report names.
inline constexpr int kReportFormat = 1;

// Of Status::bad_nodes, lost_nodes and oom_items. The CRD repeats them.
inline constexpr size_t kMaxBadNodes = 1024;
inline constexpr size_t kMaxOomItems = 1024;

enum class Phase { Pending, Running, Restarting, Suspended, Succeeded, Failed };

std::string_view name_of(Phase phase);
inline bool is_terminal(Phase phase) { return phase == Phase::Succeeded || phase == Phase::Failed; }

struct Condition {
  std::string type;  // Ready, Stalled, Suspended, Complete, Failed or Finished.
  bool status = false;
  std::string reason;
  std::string message;
  Time last_transition_time;

  bool operator==(const Condition&) const = default;
};

// What caused a failure. What is not known is empty, and absent from the JSON.
struct Failure {
  Reason reason = Reason::SystemError;
  std::string message;
  std::optional<int> rank;
  std::string pod;
  std::string node;
  std::optional<int> exit_code;
  std::string signal;  // As "SIGSEGV".
  std::string item;    // The rank is then one of that item's group.
  std::string stacks;  // Where the ranks were, for people.

  bool operator==(const Failure&) const = default;
};

// Seconds by stage.
using Timings = std::map<std::string, double>;

// Those that a status can have, in the order of a job's life.
inline constexpr std::array kTimedStages{"start",     "meet",  "fetch",  "load",    "call",
                                         "benchmark", "check", "upload", "publish", "total"};

// Seconds for one call of the function, over the samples of the rank with the highest mean.
struct BenchmarkResult {
  int rank = 0;
  int64_t number = 0;  // Calls in each sample.
  double mean = 0;
  double median = 0;
  double min = 0;
  double max = 0;
  double std = 0;
  std::vector<std::vector<double>> samples;  // By rank. Only a local run's status has them.

  bool operator==(const BenchmarkResult&) const = default;
};

// Of the items that are recorded as finished.
struct ItemCounts {
  int64_t total = 0;
  int64_t succeeded = 0;
  int64_t failed = 0;

  bool operator==(const ItemCounts&) const = default;
};

// What crossed the network to and from S3 and HTTP servers.
struct ByteCounts {
  int64_t read = 0;
  int64_t written = 0;

  bool operator==(const ByteCounts&) const = default;
};

// A pod that its peers have lost touch with, and whose fate is not known yet.
struct MissingPod {
  int index = 0;
  Time since;

  bool operator==(const MissingPod&) const = default;
};

// A checkpoint of which every part is stored.
struct StoredCheckpoint {
  int64_t number = 0;
  int64_t bytes = 0;
  Time time;
  int restored_by = 0;  // The last attempt that has started from it.

  bool operator==(const StoredCheckpoint&) const = default;
};

// A job's time since its ranks first met, less its suspensions.
struct Goodput {
  double kept_seconds = 0;
  double lost_seconds = 0;
  std::optional<Time> counted_time;  // What has passed since then is in neither yet.

  double ratio() const {
    return lost_seconds == 0 ? 1 : kept_seconds / (kept_seconds + lost_seconds);
  }
  bool operator==(const Goodput&) const = default;
};

// Each as "name==version".
using Packages = std::vector<std::string>;

struct Status {
  Phase phase = Phase::Pending;
  int attempt = 0;  // From 1; 0 until the job has been seen.
  int64_t observed_generation = 0;
  std::vector<Condition> conditions;
  std::optional<Time> start_time;
  std::optional<Time> completion_time;
  Timings timings;
  std::string report;  // Its URI, redacted, once it is written.
  std::optional<BenchmarkResult> benchmark;
  std::optional<ItemCounts> items;
  std::optional<Packages> packages;  // Once pod 0 has resolved the requirements.
  ByteCounts bytes;                  // Of this attempt, as its coordinator last told.
  std::optional<Failure> failure;
  std::optional<StoredCheckpoint> checkpoint;
  std::optional<Goodput> goodput;

  // What the operator must store before it takes effect.
  int failures = 0;                  // Those that count against backoffLimit.
  std::optional<Time> restart_time;  // This attempt starts no earlier.
  int met_attempt = 0;               // The last attempt whose ranks met.
  std::optional<MissingPod> missing_pod;
  int pod_generation = 0;                  // Of the pods that replaced_pods does not list.
  std::map<int, int> replaced_pods;        // Generation by index.
  std::set<std::string> bad_nodes;         // A GPU has failed there, so new pods keep off them.
  std::map<int, int> oom_items;            // By index, the tries that took a container's memory.
  std::optional<Time> scheduled_time;      // When all pods had a node: the start deadline's origin.
  std::string coordinator;                 // "address:port" of this attempt's coordinator.
  bool commit_granted = false;             // This attempt may publish its outputs.
  std::string queue;                       // Kueue's, in which the current pods are.
  std::optional<Time> partly_placed_time;  // Since when only some of the pods have had a node.
  std::optional<Time> interruption_time;   // Since when a job that had met has not been running.

  std::map<std::string, int> lost_nodes;  // How often the job has lost pods on each.
  // By a spare's own index, which is past those of the job's pods: the one whose place it has.
  std::map<int, std::optional<int>> spares;
  int spares_made = 0;

  // Of a pool's guest.
  std::vector<std::string> pool_pods;  // Its pods' names, by index. Empty for one that it lacks.
  int pool_ranks_per_pod = 0;
  std::string certificate;  // The SHA-256 of the one that they show its client.

  bool operator==(const Status&) const = default;
};

// How many attempts had ended when the job's current pod of this index was made. It is part of the
// pod's name.
int generation_of(const Status& status, int pod_index);

// The index in the name of the pod that has this place: a spare's, if one has taken it.
int pod_behind(const Status& status, int pod_index);

// The nodes that the job's next pods avoid where another has room.
std::set<std::string> avoided_nodes(const Status& status);

// The condition of this type, or null.
const Condition* find_condition(const Status& status, std::string_view type);

// The failure with its URLs redacted, and its texts valid UTF-8 within the CRD's bounds.
Failure presentable(Failure failure);

// The failure without the output or the traceback in its message, but for that one's last line.
Failure in_brief(Failure failure);

// A failure is written as presentable() makes it.
void to_json(Json& json, const Failure& failure);
void from_json(const Json& json, Failure& failure);
void to_json(Json& json, const BenchmarkResult& result);
void from_json(const Json& json, BenchmarkResult& result);
void to_json(Json& json, const ItemCounts& counts);
void from_json(const Json& json, ItemCounts& counts);
void to_json(Json& json, const ByteCounts& counts);
void from_json(const Json& json, ByteCounts& counts);
void to_json(Json& json, const StoredCheckpoint& checkpoint);
void from_json(const Json& json, StoredCheckpoint& checkpoint);
void to_json(Json& json, const Status& status);
void from_json(const Json& json, Status& status);

// One line for people: "item 7, rank 2 in pod P on node N: BadInput: ...".
std::string describe(const Failure& failure);

}  // namespace rankrun::inline api

namespace rankrun::inline api::waits {

// The reasons of the Ready condition while a job's ranks have not met.

inline constexpr std::string_view kStarting = "Starting";
inline constexpr std::string_view kCreatingPods = "CreatingPods";
inline constexpr std::string_view kQuotaExceeded = "QuotaExceeded";
inline constexpr std::string_view kPodsRefused = "PodsRefused";
inline constexpr std::string_view kQueued = "Queued";
inline constexpr std::string_view kSchedulingGated = "SchedulingGated";
inline constexpr std::string_view kScheduling = "Scheduling";
inline constexpr std::string_view kUnschedulable = "Unschedulable";
inline constexpr std::string_view kPartlyPlaced = "PartlyPlaced";
inline constexpr std::string_view kImagePull = "ImagePull";
inline constexpr std::string_view kContainerConfig = "ContainerConfig";
inline constexpr std::string_view kStartingPods = "StartingPods";
inline constexpr std::string_view kWaitingForRanks = "WaitingForRanks";
inline constexpr std::string_view kPodMissing = "PodMissing";
inline constexpr std::string_view kBackOff = "BackOff";
inline constexpr std::string_view kWaitingForPool = "WaitingForPool";
inline constexpr std::string_view kRestarting = "Restarting";

inline constexpr std::array kAll{
    kStarting,        kCreatingPods,  kQuotaExceeded,   kPodsRefused,  kQueued,
    kSchedulingGated, kScheduling,    kUnschedulable,   kPartlyPlaced, kImagePull,
    kContainerConfig, kStartingPods,  kWaitingForRanks, kPodMissing,   kBackOff,
    kRestarting,      kWaitingForPool};

}  // namespace rankrun::inline api::waits
