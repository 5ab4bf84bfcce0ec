#pragma once

#include <memory>
#include <optional>
#include <string>

#include "worker/rank/pod_cache.h"
#include "worker/rank/report.h"
#include "worker/rank/setup.h"
#include "worker/rank/supervisor_link.h"
#include "worker/runtime/runtime.h"
#include "worker/storage/storage.h"

namespace rankrun {

// Who one rank is. All that it refers to outlives the work.
struct Assignment {
  const Setup& setup;
  Placement placement;
  SupervisorLink& link;
  int pmi_fd = -1;
  std::string scratch;  // An empty folder for this rank alone.
};

// A tensor argument in host memory.
struct FetchedTensor {
  Tensor tensor;
  std::optional<int> shared_as;  // If every item gets this tensor: what tells it from the others.
};

// One call of the function: the job's only one, or an item's.
struct Task {
  std::string item;
  bool is_rehearsal = false;  // It only readies what all items have in common.
  std::optional<storage::Uri> input;
  std::optional<storage::Uri> output;
  std::optional<storage::Uri> expected;
  std::string scratch;  // An empty folder that lasts as long as the task.
  RankRecord record;

  // What is fetched. Paths are of local files.
  std::string module_path;
  std::vector<std::pair<std::string, std::string>> parameters;
  std::vector<FetchedTensor> arguments;
  std::string input_path;
  std::string expected_path;
};

// One of the job's URIs that all ranks have in common, for the task.
storage::Uri locate(const Assignment& rank, const Task& task, const std::string& uri);

// Whether the task fetches what a URI of the spec names.
bool is_wanted(const Task& task, const std::string& uri);

// Where to keep what a URI of the spec names: with the pod, or if it has {item} with the task.
PodCache cache_for(const Assignment& rank, const Task& task, const std::string& uri);

// The entry of a list with one URI for each rank, as the spec writes it.
const std::string& uri_of_rank(const Assignment& rank, const std::vector<std::string>& uris);

// The stages in which calling a module and running a command differ, in their order.
class Work {
 public:
  virtual ~Work() = default;

  // Adds to the record what is the same for all tasks.
  virtual void meet(RankRecord& record) = 0;

  // After a rehearsal, this may run on another thread while an earlier task goes on.
  virtual void fetch(Task& task) = 0;

  virtual void load(Task& task) = 0;

  // The results are in host memory. If the rank has an output, there is at least one; with
  // spec.results, one for each.
  virtual Results call(const Task& task) = 0;

  // Times the function, if the job asks for that.
  virtual Samples benchmark() { return {}; }

  // The function will not be called again for this task.
  virtual void end_calls() {}

  // All ranks have ended their calls, and the next task's may follow.
  virtual void resume_calls() {}

  // The communicator of all ranks. A command has none.
  virtual Communicator* world() { return nullptr; }

  // Leaves the peers, once all have staged their outputs.
  virtual void finish() {}
};

std::unique_ptr<Work> module_work(const Assignment& assignment, Runtime& runtime);
std::unique_ptr<Work> command_work(const Assignment& assignment);

// Thrown for a failure that has more to it than a reason and a message.
struct WorkFailure {
  Failure failure;
};

// Thrown for a failure that this rank has only noticed. It names the rank at fault, if one is.
struct Accusation {
  Failure failure;
};

// The message that reports the exception being handled.
Message current_failure();

}  // namespace rankrun
