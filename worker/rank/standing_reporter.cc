#include "worker/rank/standing_reporter.h"

#include "worker/rank/signals_held.h"

namespace rankrun {

StandingReporter::StandingReporter(Ledger& ledger, SupervisorLink& link)
    : ledger_(ledger), link_(link) {
  const SignalsHeld for_the_function;
  thread_ = std::jthread([this](const std::stop_token& stop) { repeat(stop); });
}

void StandingReporter::report() {
  const std::lock_guard lock(mutex_);
  link_.send(standing_message(ledger_.take_standing()));
}

void StandingReporter::repeat(const std::stop_token& stop) try {
  std::unique_lock lock(mutex_);
  const auto is_stopped = [&] { return stop.stop_requested(); };
  while (!stopped_.wait_for(lock, stop, std::chrono::seconds(1), is_stopped)) {
    link_.send(standing_message(ledger_.take_standing()));
  }
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): a rank ends with its supervisor.
}

}  // namespace rankrun
