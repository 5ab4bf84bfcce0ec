#include "cli/console/narrator.h"

#include <algorithm>
#include <array>

#include "common/api/status.h"
#include "common/base/text.h"

namespace rankrun::console {
namespace {

// The condition, if it says something else than it did.
const Condition* news(const Status& status, const Status& earlier, std::string_view type) {
  const Condition* now = find_condition(status, type);
  const Condition* then = find_condition(earlier, type);
  return now != nullptr && then != nullptr && now->message == then->message ? nullptr : now;
}

// Those waits that another line tells of, or that pass at once.
bool goes_without_saying(const Condition& ready) {
  constexpr std::array kReasons{waits::kStarting, waits::kCreatingPods, waits::kRestarting,
                                waits::kBackOff};
  return ready.status || ready.reason == "Finished" ||
         std::ranges::contains(kReasons, ready.reason);
}

}  // namespace

void ProgressBar::show(const std::string& job, const ItemCounts& counts, bool is_last) {
  constexpr int kWidth = 20;
  constexpr std::chrono::seconds kPause(5);
  const auto [total, succeeded, failed] = counts;
  if (total == 0) return;  // Its glob is not listed yet.
  const std::string line = fmt::format("{}: [{:.<{}}] {} of {} items succeeded, {} failed", job,
                                       std::string(kWidth * (succeeded + failed) / total, '#'),
                                       kWidth, succeeded, total, failed);
  const auto time = std::chrono::steady_clock::now();
  if (::isatty(STDERR_FILENO) != 0) {
    std::ignore =
        write_all(STDERR_FILENO, "rankrun: " + line + (is_last ? "\033[K\n" : "\033[K\r"));
  } else if (is_last || time - shown_at_ >= kPause) {
    shown_at_ = time;
    say("{}", line);
  }
}

void Narrator::follow(const Status& status) {
  if (status.attempt > told_.attempt && status.pod_generation == told_.pod_generation &&
      status.failure && status.phase != Phase::Failed) {
    say("{}: restarting as attempt {}: {}", job_, status.attempt,
        describe(in_brief(*status.failure)));
  }
  if (status.met_attempt != told_.met_attempt) say("{}: all ranks have met", job_);
  const Condition* ready = news(status, told_, "Ready");
  if (ready != nullptr && !goes_without_saying(*ready)) say("{}: {}", job_, ready->message);
  if (const Condition* stalled = find_condition(status, "Stalled");
      stalled != nullptr && find_condition(told_, "Stalled") == nullptr) {
    say("{}: {}", job_, stalled->message);
  }
  for (const std::string& node : status.bad_nodes) {
    if (status.items && !told_.bad_nodes.contains(node)) {
      say("{}: a GPU has failed on node {}, and its group gets no more items", job_, node);
    }
  }
  const bool ends = is_terminal(status.phase) && !is_terminal(told_.phase);
  if (status.items && (ends || status.items != told_.items)) bar_.show(job_, *status.items, ends);
  if (status.attempt != 0) told_ = status;
}

void tell_outcome(const std::string& job, const Status& status) {
  if (status.phase == Phase::Failed) {
    say("{}: failed: {}", job, describe(*status.failure));
    if (!status.failure->stacks.empty()) say("{}: stacks:\n{}", job, status.failure->stacks);
  } else {
    say("{}: succeeded in {:.2f} s", job,
        Seconds(*status.completion_time - *status.start_time).count());
  }
  if (const auto& timed = status.benchmark) {
    say("{}: one call on the slowest rank, {}: mean {:.4g} ms, median {:.4g}, min {:.4g}, max "
        "{:.4g}, std {:.4g}",
        job, timed->rank, timed->mean * 1e3, timed->median * 1e3, timed->min * 1e3,
        timed->max * 1e3, timed->std * 1e3);
  }
  if (!status.report.empty()) say("{}: report: {}", job, status.report);
}

}  // namespace rankrun::console
