#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/api/json.h"
#include "common/api/status.h"

// What supervisors ask of the operator, or of `rankrun run` in its place. Both requests can be
// repeated with no further effect, so a supervisor retries until it has an answer.
namespace rankrun::inline api {

// The pod that is asking.
struct Caller {
  std::string name_space;
  std::string job_name;
  std::string job_uid;
  int pod_index = 0;
  std::string pod_uid;

  bool operator==(const Caller&) const = default;
};

enum class Verdict {
  Proceed,  // Granted, and stored if there was something to store.
  Wait,     // Not known yet: ask again.
  Stop,     // The job has ended or is gone, or this pod or attempt is superseded.
};

// "Which attempt do I belong to, and where is its coordinator?"
struct LocateRequest {
  Caller caller;
  std::string listening;    // From pod 0 alone: the "address:port" that its coordinator has bound.
  bool is_leaving = false;  // The pod joins no attempt, and only asks how the job has ended.
  bool is_preparing = false;  // The pod joins none yet, and only asks for `packages` and `image`.
  std::optional<Packages> packages;  // From pod 0 alone: what it has installed.

  // From a pool's pod, which asks for a guest: the turn of the last one that it had, or "".
  std::optional<std::string> last_guest;
  bool is_watching = false;  // For its guest: the answer is Wait until the pod is to leave that.
};

// A job for a pool's pod to serve.
struct Guest {
  std::string job;  // As encode_worker_job() gives it.
  std::string token;
  int pod_index = 0;
  std::string turn;  // Another for each attempt.
};

struct Location {
  Verdict verdict = Verdict::Wait;
  std::string explanation;  // For the supervisor's log, with Wait and Stop.
  int attempt = 0;
  std::string coordinator;
  std::string ticket;                // pod_ticket() of the caller.
  std::string attempt_key;           // For pod 0 alone, which derives tickets from it.
  std::map<int, int> oom_items;      // For pod 0 alone, as in the status.
  std::optional<Failure> failure;    // With Stop, if the job has failed and no report says why.
  std::optional<Packages> packages;  // None if pod 0 is to resolve them.
  std::string image;  // A digest of the pod's image and what the job's template gives it.
  std::optional<Guest> guest;
  std::optional<int> pod_index;  // For a spare: the place that it is to take.
};

enum class Milestone {
  Waiting,    // Not all ranks have met. Stop says that the attempt is given up.
  Met,        // All ranks have met.
  Stalled,    // A collective has long waited. With no failure: it no longer does.
  Staged,     // All outputs are staged. Proceed is the grant to publish them.
  Succeeded,  // All outputs and the report are published.
  Failed,
  Items,     // More items are recorded as finished.
  Rejected,  // As Succeeded, but with a mismatch or too many failed items: the job fails.
  // These two count also once the attempt is over, since a pod that is told to stop sends them.
  Checkpoint,  // One is stored, or restored.
  Stacks,      // The failure has those of the ranks before they were warned.
};

inline bool is_timeless(Milestone milestone) {
  return milestone == Milestone::Checkpoint || milestone == Milestone::Stacks;
}

// "The attempt has come this far." Only pod 0 sends it, except that any pod may send Failed.
struct Progress {
  Caller caller;
  int attempt = 0;  // With Failed, 0 is whichever is under way.
  Milestone milestone = Milestone::Met;
  Timings timings;                           // With Succeeded or Rejected, as the next is.
  std::string report;                        // Its redacted URI, if there is one.
  std::optional<Failure> failure;            // With Failed, Stalled and Rejected.
  std::optional<BenchmarkResult> benchmark;  // With Succeeded.

  // With Waiting: the first few pods that are late. With a failure as PodLost: that pod.
  std::vector<int> absent_pods;

  // With Items, Succeeded and Rejected. A failure is then also that of an item's last try.
  std::optional<ItemCounts> items;

  ByteCounts bytes;  // Of the attempt so far.

  // The node of each pod in which a GPU has failed, by the pod's index.
  std::map<int, std::string> bad_pods;
  bool has_no_gpu = false;  // With Failed: every rank's has.
  std::optional<StoredCheckpoint> checkpoint;
  double saved_seconds = 0;  // The work that the checkpoint has, and the one before had not.
};

void to_json(Json& json, const LocateRequest& request);
void from_json(const Json& json, LocateRequest& request);
void to_json(Json& json, const Location& location);
void from_json(const Json& json, Location& location);
void to_json(Json& json, const Progress& progress);
void from_json(const Json& json, Progress& progress);
void to_json(Json& json, Verdict verdict);
void from_json(const Json& json, Verdict& verdict);

}  // namespace rankrun::inline api
