#include "common/policy/lifecycle.h"

#include <algorithm>
#include <cmath>

#include "common/api/limits.h"
#include "common/api/status.h"
#include "common/base/text.h"
#include "common/policy/goodput.h"

namespace rankrun::policy {
namespace {

// Never negative, though another replica's clock may have set the start.
void record_since_start(Status& status, const char* stage, Time now) {
  if (!status.start_time) return;
  status.timings.try_emplace(stage, std::max(0.0, Seconds(now - *status.start_time).count()));
}

void record_results(Status& status, const Timings& timings, std::string_view report) {
  // A status beyond the CRD's bounds could not be stored. One place is kept for "total".
  for (const auto& [stage, time] : timings) {
    if (status.timings.size() + 1 < kMaxTimings && std::isfinite(time)) {
      status.timings.try_emplace(printable(stage, kMaxStatusNameBytes), time);
    }
  }
  status.report = printable(redact_uri(report), kMaxUriLength);
}

void stop_clock(Status& status, bool is_kept, Time now) {
  count_interruption(status, now);
  count_time(status, is_kept, now);
  if (status.goodput) status.goodput->counted_time.reset();
}

void start(Status& status, Time now) {
  if (status.phase == Phase::Suspended) {
    set_condition(status, "Suspended", false, "JobResumed", "The job was resumed.", now);
  }
  status.phase = Phase::Pending;
  status.start_time = now;
  set_condition(status, "Ready", false, waits::kStarting, "The ranks have not met yet.", now);
}

void suspend(Status& status, Time now) {
  if (status.start_time) renew_pods(status);
  stop_clock(status, /*is_kept=*/false, now);
  status.phase = Phase::Suspended;
  status.start_time.reset();
  status.restart_time.reset();
  status.interruption_time.reset();
  status.timings.clear();
  status.bad_nodes.clear();
  status.lost_nodes.clear();
  note_stall(status, std::nullopt, now);
  set_condition(status, "Ready", false, "Suspended", "The job is suspended.", now);
  set_condition(status, "Suspended", true, "JobSuspended", "The job is suspended.", now);
}

void finish(Status& status, Phase phase, std::string_view reason, std::string_view message,
            Time now) {
  stop_clock(status, /*is_kept=*/phase == Phase::Succeeded, now);
  status.phase = phase;
  status.completion_time = now;
  status.partly_placed_time.reset();
  status.interruption_time.reset();
  status.missing_pod.reset();
  status.coordinator.clear();
  record_since_start(status, "total", now);
  note_stall(status, std::nullopt, now);
  set_condition(status, "Ready", false, "Finished", "The job has ended.", now);
  const char* outcome = phase == Phase::Succeeded ? "Complete" : "Failed";
  set_condition(status, outcome, true, reason, message, now);
  set_condition(status, "Finished", true, name_of(phase), message, now);
}

}  // namespace

void set_condition(Status& status, std::string_view type, bool holds, std::string_view reason,
                   std::string_view message, Time now) {
  Condition next{.type = std::string(type),
                 .status = holds,
                 .reason = printable(reason, kMaxStatusNameBytes),
                 .message = printable(visible(redact_text(message)), kMaxFailureMessageBytes),
                 .last_transition_time = std::chrono::floor<std::chrono::seconds>(now)};
  const auto current = std::ranges::find(status.conditions, type, &Condition::type);
  if (current == status.conditions.end()) {
    status.conditions.push_back(std::move(next));
    return;
  }
  if (current->status == holds) next.last_transition_time = current->last_transition_time;
  *current = std::move(next);
}

void follow_spec(Status& status, const Spec& spec, Time now) {
  if (is_terminal(status.phase)) return;
  const bool unseen = status.attempt == 0;
  const bool suspended = status.phase == Phase::Suspended;
  if (unseen) status.attempt = 1;
  if (unseen && spec.items) status.items = {.total = spec.items->count};
  if (spec.suspend && !suspended && !status.commit_granted) suspend(status, now);
  if (!spec.suspend && (unseen || suspended)) start(status, now);
}

void renew_pods(Status& status) {
  status.pod_generation = status.attempt++;
  status.replaced_pods.clear();
  status.spares.clear();
  status.pool_pods.clear();
  status.scheduled_time.reset();
  status.partly_placed_time.reset();
  status.missing_pod.reset();
  status.coordinator.clear();
  status.bytes = {};
}

bool is_active(const Status& status) {
  return !is_terminal(status.phase) && status.phase != Phase::Suspended;
}

bool is_starting(const Status& status) {
  return status.phase == Phase::Pending || status.phase == Phase::Restarting;
}

void wait_for(Status& status, std::string_view reason, std::string_view message, Time now) {
  if (is_starting(status)) set_condition(status, "Ready", false, reason, message, now);
}

void meet(Status& status, Time now) {
  if (!is_starting(status) || status.missing_pod) return;
  status.phase = Phase::Running;
  status.met_attempt = status.attempt;
  count_time(status, /*is_kept=*/false, now);
  if (!status.goodput) status.goodput.emplace();
  status.goodput->counted_time = now;
  status.interruption_time.reset();
  record_since_start(status, "start", now);
  set_condition(status, "Ready", true, "RanksMet", "All ranks have met.", now);
}

void note_stall(Status& status, const std::optional<Failure>& stall, Time now) {
  if (stall && status.phase == Phase::Running) {
    set_condition(status, "Stalled", true, stall->rank ? "RanksAbsent" : "CollectiveStuck",
                  describe(*stall), now);
  } else {
    std::erase_if(status.conditions, [](const Condition& each) { return each.type == "Stalled"; });
  }
}

void succeed(Status& status, const Timings& timings, std::string_view report, Time now) {
  if (is_terminal(status.phase)) return;
  record_results(status, timings, report);
  finish(status, Phase::Succeeded, "Succeeded", "Every rank has finished.", now);
}

void reject(Status& status, const Timings& timings, std::string_view report, Failure failure,
            Time now) {
  if (is_terminal(status.phase)) return;
  record_results(status, timings, report);
  fail(status, std::move(failure), now);
}

void fail(Status& status, Failure failure, Time now) {
  if (is_terminal(status.phase)) return;
  status.failure = presentable(std::move(failure));
  finish(status, Phase::Failed, name_of(status.failure->reason), describe(*status.failure), now);
}

}  // namespace rankrun::policy
