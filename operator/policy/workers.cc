#include "operator/policy/workers.h"

#include "operator/api/credentials.h"
#include "operator/api/limits.h"
#include "operator/policy/lifecycle.h"

namespace rankrun::policy {
namespace {

// Whether the progress is the kind that ended the job, sent again because its answer was lost.
bool repeats_ending(const Status& status, const Progress& progress) {
  const bool succeeded = status.phase == Phase::Succeeded;
  return progress.milestone == (succeeded ? Milestone::Succeeded : Milestone::Failed);
}

Failure failure_in(const Progress& progress) {
  return progress.failure.value_or(Failure{
      .message = fmt::format("pod {} failed and gave no cause", progress.caller.pod_index)});
}

}  // namespace

Location locate(Status& status, const LocateRequest& request, std::string_view installation_key) {
  const Caller& caller = request.caller;
  if (is_terminal(status.phase)) return {Verdict::Stop, "the job has ended"};
  if (status.phase == Phase::Suspended) return {Verdict::Stop, "the job is suspended"};
  if (status.attempt == 0) return {Verdict::Wait, "the job has not started yet"};
  if (request.listening.size() > kMaxStatusNameBytes) {
    return {Verdict::Stop, "the coordinator's address is too long"};
  }

  if (caller.pod_index == 0 && !request.listening.empty()) status.coordinator = request.listening;
  if (status.coordinator.empty()) return {Verdict::Wait, "pod 0 is not listening yet"};

  const std::string key = attempt_key(installation_key, caller.job_uid, status.attempt);
  return {.verdict = Verdict::Proceed,
          .attempt = status.attempt,
          .coordinator = status.coordinator,
          .ticket = pod_ticket(key, caller.pod_index, caller.pod_uid),
          .attempt_key = caller.pod_index == 0 ? key : ""};
}

Verdict advance(Status& status, const Progress& progress, Time now) {
  const bool current = progress.attempt == status.attempt && status.phase != Phase::Suspended;
  const bool entitled = progress.caller.pod_index == 0 || progress.milestone == Milestone::Failed;
  if (!current || !entitled || status.attempt == 0) return Verdict::Stop;
  if (is_terminal(status.phase)) {
    return repeats_ending(status, progress) ? Verdict::Proceed : Verdict::Stop;
  }

  switch (progress.milestone) {
    case Milestone::Met:
      meet(status, now);
      break;
    case Milestone::Staged:
      meet(status, now);  // A coordinator need not wait for the answer to Met.
      status.commit_granted = true;
      break;
    case Milestone::Succeeded:
      if (!status.commit_granted) return Verdict::Stop;
      succeed(status, progress.timings, progress.report, now);
      status.benchmark = progress.benchmark;
      break;
    case Milestone::Failed:
      fail(status, failure_in(progress), now);
      break;
  }
  return Verdict::Proceed;
}

}  // namespace rankrun::policy
