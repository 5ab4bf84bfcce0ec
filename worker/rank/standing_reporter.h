#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "worker/collective/ledger.h"
#include "worker/rank/supervisor_link.h"

namespace rankrun {

// Sends the rank's standing to the coordinator once a second, from a thread of its own, whatever
// the function is doing.
class StandingReporter {
 public:
  StandingReporter(Ledger& ledger, SupervisorLink& link);

  // Sends it now.
  void report();

 private:
  void repeat(const std::stop_token& stop);

  Ledger& ledger_;
  SupervisorLink& link_;
  std::mutex mutex_;  // Each standing builds on the last, so they go in order.
  std::condition_variable_any stopped_;
  std::jthread thread_;
};

}  // namespace rankrun
