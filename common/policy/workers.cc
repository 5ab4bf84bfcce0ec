#include "common/policy/workers.h"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "common/api/limits.h"
#include "common/api/status.h"
#include "common/api/worker.h"
#include "common/policy/goodput.h"
#include "common/policy/lifecycle.h"
#include "common/policy/restarts.h"

namespace rankrun::policy {
namespace {

// Whether the progress is the kind that ended the job, sent again because its answer was lost.
bool repeats_ending(const Status& status, const Progress& progress) {
  if (status.phase == Phase::Succeeded) return progress.milestone == Milestone::Succeeded;
  return progress.milestone == Milestone::Failed || progress.milestone == Milestone::Rejected;
}

Location dismissal(const Status& status) {
  const bool is_untold = status.phase == Phase::Failed && status.report.empty();
  return {.verdict = Verdict::Stop,
          .explanation = is_terminal(status.phase) ? "the job has ended" : "the pod is leaving",
          .failure = is_untold ? status.failure : std::nullopt};
}

Location answer_spare(const Status& status, int index) {
  const auto spare = status.spares.find(index);
  if (spare == status.spares.end()) return {Verdict::Stop, "the job has another spare"};
  if (!spare->second) return {Verdict::Wait, "no pod is lost"};
  return {.verdict = Verdict::Proceed, .pod_index = spare->second};
}

// The operator alone knows of a deadline, so the stacks follow the failure.
void note_stacks(Status& status, const Progress& progress) {
  if (status.phase != Phase::Failed || !status.failure || !progress.failure) return;
  if (status.failure->reason == Reason::DeadlineExceeded && status.failure->stacks.empty()) {
    status.failure->stacks = presentable(*progress.failure).stacks;
  }
}

void take_failure(Status& status, const Spec& spec, const Progress& progress, Time now) {
  const int caller = progress.caller.pod_index;
  Failure failure = progress.failure.value_or(
      Failure{.message = fmt::format("pod {} failed and gave no cause", caller)});
  const std::vector<int>& absent = progress.absent_pods;
  if (!progress.bad_pods.empty()) {
    leave_gpus(status, spec, progress.bad_pods, progress.has_no_gpu, std::move(failure), now);
  } else if (absent.empty() || absent.front() < 0 || absent.front() >= pod_count(spec)) {
    // Pod 0 goes on listening there, so the next attempt need not wait for another write.
    const std::string address = caller == 0 && spec.pool.empty() ? status.coordinator : "";
    end_attempt(status, spec, std::move(failure), now);
    if (is_active(status)) status.coordinator = address;
  } else if (!status.missing_pod) {
    miss_pod(status, absent.front(), std::move(failure), now);
  }
}

void name_late_ranks(Status& status, const Spec& spec, const std::vector<int>& pods, Time now) {
  // Whatever keeps a pod from running says more.
  const Condition* ready = find_condition(status, "Ready");
  const std::array vague = {waits::kStarting, waits::kRestarting, waits::kBackOff,
                            waits::kWaitingForRanks};
  if (pods.empty() || ready == nullptr || !std::ranges::contains(vague, ready->reason)) return;
  std::vector<std::string> names;
  for (const int pod : pods) {
    const auto [first, count] = ranks_of_pod(spec, std::clamp(pod, 0, pod_count(spec) - 1));
    names.push_back(count == 1
                        ? fmt::format("rank {} (pod {})", first, pod)
                        : fmt::format("ranks {} to {} (pod {})", first, first + count - 1, pod));
  }
  wait_for(status, waits::kWaitingForRanks,
           fmt::format("Still waiting for {}.", fmt::join(names, ", ")), now);
}

}  // namespace

Location locate(Status& status, const Spec& spec, const LocateRequest& request,
                std::string_view installation_key, Time now) {
  const Caller& caller = request.caller;
  if (request.is_leaving) return dismissal(status);
  if (request.is_watching) return {is_active(status) ? Verdict::Wait : Verdict::Stop};
  // The pod is well, so it was only the connection.
  if (status.missing_pod && status.missing_pod->index == caller.pod_index) {
    end_attempt(status, spec, status.failure.value_or(Failure{Reason::PodLost}), now);
  }
  if (is_terminal(status.phase)) return dismissal(status);
  if (status.phase == Phase::Suspended) return {Verdict::Stop, "the job is suspended"};
  if (status.attempt == 0) return {Verdict::Wait, "the job has not started yet"};
  if (caller.pod_index == 0 && has_requirements(spec) && !status.packages) {
    status.packages = request.packages;
  }
  if (request.is_preparing) {
    if (caller.pod_index != 0 && has_requirements(spec) && !status.packages) {
      return {Verdict::Wait, "pod 0 is resolving the requirements"};
    }
    return {.verdict = Verdict::Proceed, .packages = status.packages};
  }
  if (caller.pod_index >= pod_count(spec)) return answer_spare(status, caller.pod_index);
  if (status.missing_pod) return {Verdict::Wait, "a pod is missing"};
  if (status.restart_time > now) return {Verdict::Wait, "the next attempt is not due yet"};
  if (request.listening.size() > kMaxStatusNameBytes) {
    return {Verdict::Stop, "the coordinator's address is too long"};
  }

  if (caller.pod_index == 0 && !request.listening.empty()) status.coordinator = request.listening;
  if (status.coordinator.empty()) return {Verdict::Wait, "pod 0 is not listening yet"};

  const std::string key = attempt_key(installation_key, caller.job_uid, status.attempt);
  return {.verdict = Verdict::Proceed,
          .attempt = status.attempt,
          .coordinator = status.coordinator,
          .ticket = pod_ticket(key, caller.pod_index),
          .attempt_key = caller.pod_index == 0 ? key : "",
          .oom_items = caller.pod_index == 0 ? status.oom_items : std::map<int, int>()};
}

Verdict advance(Status& status, const Spec& spec, const Progress& progress, Time now) {
  if (is_timeless(progress.milestone) && progress.caller.pod_index == 0) {
    note_checkpoint(status, progress, now);
    note_stacks(status, progress);
    return Verdict::Proceed;
  }
  const bool is_for_any = progress.attempt == 0 && progress.milestone == Milestone::Failed;
  const bool current =
      (progress.attempt == status.attempt || is_for_any) && status.phase != Phase::Suspended;
  const bool entitled = progress.caller.pod_index == 0 || progress.milestone == Milestone::Failed;
  if (!current || !entitled || status.attempt == 0) return Verdict::Stop;
  if (is_terminal(status.phase)) {
    return repeats_ending(status, progress) ? Verdict::Proceed : Verdict::Stop;
  }

  // A request that changes nothing else is not worth a write.
  if (progress.milestone == Milestone::Items || progress.milestone == Milestone::Failed ||
      (status.commit_granted && progress.milestone != Milestone::Staged)) {
    status.bytes = {std::max(status.bytes.read, progress.bytes.read),
                    std::max(status.bytes.written, progress.bytes.written)};
  }
  switch (progress.milestone) {
    case Milestone::Waiting:
      if (status.missing_pod) return Verdict::Stop;
      name_late_ranks(status, spec, progress.absent_pods, now);
      break;
    case Milestone::Met:
      // Items are published on this answer, so it must rest on a write.
      if (spec.items && status.missing_pod) return Verdict::Stop;
      meet(status, now);
      break;
    case Milestone::Stalled:
      note_stall(status, progress.failure, now);
      break;
    case Milestone::Staged:
      if (status.missing_pod) return Verdict::Stop;
      meet(status, now);  // A coordinator need not wait for the answer to Met.
      status.commit_granted = true;
      break;
    case Milestone::Succeeded:
      if (!status.commit_granted) return Verdict::Stop;
      succeed(status, progress.timings, progress.report, now);
      status.benchmark = progress.benchmark;
      break;
    case Milestone::Failed:
      take_failure(status, spec, progress, now);
      break;
    case Milestone::Items:
    case Milestone::Checkpoint:
    case Milestone::Stacks:
      break;
    case Milestone::Rejected:
      if (!status.commit_granted) return Verdict::Stop;
      reject(status, progress.timings, progress.report, progress.failure.value_or(Failure{}), now);
      break;
  }
  if (status.items && progress.items) {
    avoid_nodes(status, progress.bad_pods);
    if (progress.failure && !status.missing_pod) status.failure = presentable(*progress.failure);
    if (spec.items && !spec.items->glob.empty()) {
      status.items->total = std::clamp<int64_t>(progress.items->total, 0, kMaxItems);
    }
    status.items->succeeded =
        std::clamp<int64_t>(progress.items->succeeded, 0, status.items->total);
    status.items->failed = std::clamp<int64_t>(progress.items->failed, 0, status.items->total);
  }
  return Verdict::Proceed;
}

}  // namespace rankrun::policy
