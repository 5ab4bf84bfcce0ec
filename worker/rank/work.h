#pragma once

#include <memory>
#include <optional>
#include <string>

#include "worker/rank/report.h"
#include "worker/rank/setup.h"
#include "worker/rank/supervisor_link.h"
#include "worker/runtime/runtime.h"
#include "worker/storage/storage.h"

namespace rankrun {

// What one rank is to do. All that it refers to outlives the work.
struct Assignment {
  const Setup& setup;
  Placement placement;
  SupervisorLink& link;
  int pmi_fd = -1;
  std::optional<storage::Uri> input;
  std::optional<storage::Uri> output;
  std::string scratch;  // An empty folder for this rank alone.
  RankRecord& record;   // The work adds what only it knows.
};

// The stages in which calling a module and running a command differ, in their order.
class Work {
 public:
  virtual ~Work() = default;
  virtual void meet() = 0;
  virtual void fetch() = 0;
  virtual void load() = 0;

  // The results are in host memory. If the rank has an output, there is at least one; with
  // spec.results, one for each.
  virtual Results call() = 0;

  // Times the function, if the job asks for that.
  virtual void benchmark() {}

  // The function will not be called again.
  virtual void end_calls() {}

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

}  // namespace rankrun
