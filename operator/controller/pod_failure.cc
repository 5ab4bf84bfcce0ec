#include "operator/controller/pod_failure.h"

namespace rankrun::controller {
namespace {

std::optional<Failure> failure_of(const PodRecord& pod, const Spec& spec, const Status& status) {
  // The other pods may leave once they have published. Pod 0 stays until the success is stored.
  if (pod.exited_well && status.commit_granted && pod.index != 0) return std::nullopt;
  if (pod.failure) {
    Failure failure = *pod.failure;
    const RankRange ranks = ranks_of_pod(spec, pod.index);
    if (failure.reason == Reason::OutOfMemory && failure.pod == pod.name && ranks.count == 1) {
      failure.rank = ranks.first;
    }
    return failure;
  }
  if (pod.deleting) return Failure{Reason::PodLost, "the pod was deleted", {}, pod.name, pod.node};
  if (pod.exited_well || pod.finished) {
    return Failure{
        Reason::EarlyExit, "the worker exited before the job was done",      {}, pod.name,
        pod.node,          pod.exited_well ? std::optional(0) : std::nullopt};
  }
  return std::nullopt;
}

// What a worker says when a peer has gone.
bool is_echo(const Failure& failure, const PodRecord& pod) {
  return failure.reason == Reason::CollectiveError ||
         (failure.reason == Reason::PodLost && failure.pod != pod.name);
}

}  // namespace

std::optional<Failure> pod_failure(const Pods& pods, const Spec& spec, const Status& status) {
  std::optional<Failure> echo;
  for (const PodPointer& pod : pods) {
    std::optional<Failure> failure = failure_of(*pod, spec, status);
    if (failure && !is_echo(*failure, *pod)) return failure;
    if (!echo) echo = std::move(failure);
  }
  return echo;
}

}  // namespace rankrun::controller
