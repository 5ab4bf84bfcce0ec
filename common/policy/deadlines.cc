#include "common/policy/deadlines.h"

#include <algorithm>

#include "common/api/status.h"
#include "common/base/crypto.h"
#include "common/policy/lifecycle.h"
#include "common/policy/restarts.h"

namespace rankrun::policy {
namespace {

using std::chrono::seconds;

std::optional<Time> start_deadline(const Status& status, const Spec& spec) {
  if (!is_starting(status) || status.missing_pod || !status.scheduled_time) return std::nullopt;
  return *status.scheduled_time + seconds(spec.start_deadline_seconds);
}

std::optional<Time> active_deadline(const Status& status, const Spec& spec) {
  if (!status.start_time || !spec.active_deadline_seconds) return std::nullopt;
  const seconds grace = status.commit_granted ? kPublishGrace : seconds(0);
  return *status.start_time + seconds(*spec.active_deadline_seconds) + grace;
}

Failure missed_start(const Status& status, const Spec& spec) {
  std::string message = fmt::format("the ranks did not meet within startDeadlineSeconds ({})",
                                    spec.start_deadline_seconds);
  if (const Condition* ready = find_condition(status, "Ready")) {
    message += fmt::format("; {}: {}", ready->reason, ready->message);
  }
  return {.reason = Reason::StartDeadline, .message = message};
}

Failure ran_too_long(const Status& status, const Spec& spec) {
  return {.reason = Reason::DeadlineExceeded,
          .message = fmt::format(
              "the job ran longer than activeDeadlineSeconds ({}){}", *spec.active_deadline_seconds,
              status.commit_granted ? " while publishing, so some outputs may be replaced" : "")};
}

}  // namespace

std::optional<Time> enforce_deadlines(Status& status, const Spec& spec, Time now) {
  if (is_terminal(status.phase) || status.phase == Phase::Suspended) return std::nullopt;
  const Time start = start_deadline(status, spec).value_or(Time::max());
  const Time nearer = std::min(start, active_deadline(status, spec).value_or(Time::max()));
  if (nearer == Time::max()) return std::nullopt;
  if (now < nearer) return nearer;
  fail(status, nearer == start ? missed_start(status, spec) : ran_too_long(status, spec), now);
  return std::nullopt;
}

std::optional<Time> expiry_time(const Status& status, const Spec& spec) {
  if (!is_terminal(status.phase) || !status.completion_time || !spec.ttl_seconds_after_finished) {
    return std::nullopt;
  }
  return *status.completion_time + seconds(*spec.ttl_seconds_after_finished);
}

std::chrono::milliseconds absence(std::string_view job_uid, int attempt,
                                  std::chrono::seconds timeout) {
  const std::chrono::milliseconds half =
      std::min<std::chrono::milliseconds>(timeout, std::chrono::minutes(1)) / 2;
  const std::string digits = sha256(fmt::format("{}/{}", job_uid, attempt)).substr(0, 4);
  return half + half * std::stoi(digits, nullptr, 16) / 0xffff;
}

std::optional<Time> enforce_placement(Status& status, std::string_view job_uid,
                                      bool is_partly_placed, std::chrono::seconds timeout, Time now,
                                      bool may_move) {
  if (!is_partly_placed || timeout.count() == 0) {
    status.partly_placed_time.reset();
    return std::nullopt;
  }
  if (!status.partly_placed_time) status.partly_placed_time = now;
  if (const Time due = *status.partly_placed_time + timeout; now < due) return due;

  const Condition* ready = find_condition(status, "Ready");
  const std::string obstacle = ready != nullptr ? " " + ready->message : "";
  if (is_leaving_gpus(status) && !may_move) {
    Failure failure = *status.failure;
    failure.message = fmt::format("{}\nFor {} s no other node has taken the pod.{}",
                                  failure.message, timeout.count(), obstacle);
    fail(status, std::move(failure), now);
    return std::nullopt;
  }
  renew_pods(status);
  status.restart_time = now + absence(job_uid, status.attempt, timeout);
  wait_for(status, waits::kPartlyPlaced,
           fmt::format("For {} s only some pods had a node, so all are given back until {}.{}",
                       timeout.count(), format_time(*status.restart_time), obstacle),
           now);
  return std::nullopt;
}

}  // namespace rankrun::policy
