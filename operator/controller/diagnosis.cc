#include "operator/controller/diagnosis.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "common/api/status.h"

namespace rankrun::controller {
namespace {

struct Row {
  Obstacle obstacle;
  std::string_view reason;
  bool stuck;
  std::string_view message;  // Where Kubernetes gives none.
};

constexpr auto kObstacles = std::to_array<Row>({
    {Obstacle::None, waits::kWaitingForRanks, false,
     "The workers are running, and their ranks are meeting."},
    {Obstacle::Starting, waits::kStartingPods, false,
     "The pods are starting. If this lasts, their Events name the volume or image they lack."},
    {Obstacle::Scheduling, waits::kScheduling, false, "The pods are waiting for the scheduler."},
    {Obstacle::Gated, waits::kSchedulingGated, false, "A scheduling gate holds the pods back."},
    {Obstacle::Queued, waits::kQueued, false, "Kueue has not admitted the pods."},
    {Obstacle::Unschedulable, waits::kUnschedulable, true, "No node fits a pod."},
    {Obstacle::Config, waits::kContainerConfig, true, "A container cannot be created."},
    {Obstacle::ImagePull, waits::kImagePull, true, "An image cannot be pulled."},
});

// The scheduler names no field of the job, and says nothing at all of a pod that has no claim yet.
std::string hint_for(Obstacle obstacle, const Spec& spec) {
  const std::string& claim = spec.gpu.claim_template;
  const std::optional<Topology>& topology = spec.scheduling.topology;
  if (obstacle == Obstacle::Scheduling && !claim.empty()) {
    return fmt::format(" If this lasts, the namespace may lack the ResourceClaimTemplate {}.",
                       claim);
  }
  std::string hint;
  if (obstacle != Obstacle::Unschedulable) return hint;
  if (!claim.empty())
    hint = fmt::format(" The GPUs are those of the ResourceClaimTemplate {}.", claim);
  if (topology && topology->is_required) {
    hint += fmt::format(" All pods need nodes with one value of the label {}.", topology->label);
  }
  return hint;
}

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

// A node that only Kubernetes misses may be computing well: then its peers' word decides.
std::optional<Failure> silence_of(const PodRecord& pod, const Status& status, bool none_can_tell,
                                  Time now) {
  const bool missed = status.missing_pod && status.missing_pod->index == pod.index;
  if (pod.node_lost && (missed || none_can_tell || status.phase != Phase::Running)) {
    return Failure{Reason::Disruption, "the pod's node does not answer", {}, pod.name, pod.node};
  }
  if (missed && now >= status.missing_pod->since + kLongestSilence) {
    return Failure{Reason::PodLost,
                   "the pod answers neither its peers nor the operator, though its node does",
                   {},
                   pod.name,
                   pod.node};
  }
  return std::nullopt;
}

// What a worker says when a peer has gone.
bool is_echo(const Failure& failure, const PodRecord& pod) {
  return failure.reason == Reason::CollectiveError ||
         (failure.reason == Reason::PodLost && failure.pod != pod.name);
}

}  // namespace

Wait what_is_awaited(const Pods& pods, bool all_exist, const std::optional<Refusal>& refusal,
                     const Spec& spec, const Status& status) {
  if (!all_exist) {
    if (!refusal) return {waits::kCreatingPods, "The pods are being created."};
    const bool quota = refusal->message.contains("exceeded quota");
    return {quota ? waits::kQuotaExceeded : waits::kPodsRefused, refusal->message};
  }
  const Condition* ready = find_condition(status, "Ready");
  const auto weight = [&](const PodPointer& pod) {
    const std::string& message = pod->obstacle_message;
    return std::pair(pod->obstacle,
                     ready != nullptr && !message.empty() && ready->message.starts_with(message));
  };
  const PodRecord& pod = **std::ranges::max_element(pods, {}, weight);
  const Row& row = *std::ranges::find(kObstacles, pod.obstacle, &Row::obstacle);
  // The coordinator may have named the ranks that are late.
  if (pod.obstacle == Obstacle::None && ready != nullptr && ready->reason == row.reason) {
    return {row.reason, ready->message};
  }
  const std::string message =
      pod.obstacle_message.empty() ? std::string(row.message) : pod.obstacle_message;
  return {row.reason, message + hint_for(pod.obstacle, spec)};
}

bool is_stuck(std::string_view reason) {
  const auto* row = std::ranges::find(kObstacles, reason, &Row::reason);
  return row != kObstacles.end()
             ? row->stuck
             : reason == waits::kQuotaExceeded || reason == waits::kPodsRefused ||
                   reason == waits::kPartlyPlaced;
}

std::optional<Loss> lost_pods(const Pods& pods, const Spec& spec, const Status& status, Time now) {
  const bool none_can_tell =
      std::ranges::all_of(pods, [](const PodPointer& pod) { return pod->node_lost; });
  std::optional<Loss> loss;
  bool has_cause = false;
  for (const PodPointer& pod : pods) {
    std::optional<Failure> failure = failure_of(*pod, spec, status);
    if (!failure) failure = silence_of(*pod, status, none_can_tell, now);
    if (!failure) continue;
    if (!loss) loss = {.failure = *failure};
    loss->indices.push_back(pod->index);
    if (!has_cause && !is_echo(*failure, *pod)) {
      loss->failure = std::move(*failure);
      has_cause = true;
    }
  }
  return loss;
}

}  // namespace rankrun::controller
