#pragma once

#include <memory>
#include <vector>

#include "operator/base/fd.h"
#include "worker/rank/outbox.h"
#include "worker/rank/work.h"

namespace rankrun {

// The stages of a rank's life, each of which adds its time to a record.
class Performer {
 public:
  Performer(const Setup& setup, const Placement& placement, Runtime& runtime, SupervisorLink& link,
            int pmi_fd);

  // Returns the seconds that it took.
  double meet();

  // `scratch` is a folder that does not exist yet.
  Task make_task(const std::string& item, const std::string& scratch) const;

  // As Work::fetch, this may overlap an earlier task's perform().
  void fetch(Task& task);
  void load(Task& task);

  // Calls, times, checks, and puts the outputs in the outbox.
  void perform(Task& task, Outbox& outbox);

  void resume() { work_->resume_calls(); }
  void finish() { work_->finish(); }
  const std::string& scratch() const { return rank_.scratch; }

 private:
  const Assignment rank_;
  const Job& job_ = rank_.setup.job;
  const std::unique_ptr<Work> work_;
  RankRecord record_;  // What every task's begins with.
  std::vector<Fd> ports_;
};

}  // namespace rankrun
