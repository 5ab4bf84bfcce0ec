#pragma once

#include <chrono>
#include <string>

#include "common/api/status.h"

namespace rankrun::console {

// Shows a job's items on standard error: on a terminal as one line that is redrawn, and elsewhere
// as a new line every few seconds.
class ProgressBar {
 public:
  void show(const std::string& job, const ItemCounts& counts, bool is_last);

 private:
  std::chrono::steady_clock::time_point shown_at_ = std::chrono::steady_clock::now();
};

// Tells on standard error how a job goes.
class Narrator {
 public:
  explicit Narrator(std::string job) : job_(std::move(job)) {}

  // Says what is new in this status, short of the job's end.
  void follow(const Status& status);

 private:
  std::string job_;
  ProgressBar bar_;
  Status told_{.attempt = 1};
};

// Says how a job has ended.
void tell_outcome(const std::string& job, const Status& status);

}  // namespace rankrun::console
