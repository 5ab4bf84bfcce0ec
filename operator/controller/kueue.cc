#include "operator/controller/kueue.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace rankrun::controller::kueue {

Labels labels_of(const Json& job) {
  if (kube::text(job, {"metadata", "labels", kQueueLabel}).empty()) return {};
  Labels labels;
  for (const char* key :
       {kQueueLabel, "kueue.x-k8s.io/priority-class", "kueue.x-k8s.io/max-exec-time-seconds"}) {
    const std::string value = kube::text(job, {"metadata", "labels", key});
    if (!value.empty()) labels[key] = value;
  }
  return labels;
}

Json membership(const Labels& labels, const std::string& group, int count, int index) {
  Json metadata = {
      {"labels", labels},
      {"annotations", {{"kueue.x-k8s.io/pod-group-total-count", std::to_string(count)}}}};
  metadata["labels"]["kueue.x-k8s.io/pod-group-name"] = group;
  metadata["labels"][kIndexLabel] = std::to_string(index);
  return {{"metadata", metadata}};
}

bool takes_a_place(const PodRecord& pod) {
  return pod.held && pod.end != PodEnd::Failed && !(pod.deleting && pod.node.empty());
}

std::optional<Time> hopeless_from(const PodRecord& pod) {
  if (pod.end == PodEnd::Succeeded || pod.node_lost) return Time();
  return pod.deleting ? std::optional(pod.grace_end + kStopSlack) : std::nullopt;
}

Release release(const Pods& pods, const std::string& group, bool job_has_ended, Time now) {
  Release result;
  bool ends_by_itself = true;
  for (const PodPointer& pod : pods) {
    if (!pod->held) continue;
    if (pod->group != group) {
      result.workloads.insert(pod->group);
      continue;
    }
    if (!job_has_ended) continue;
    ends_by_itself &= pod->end != PodEnd::Failed && !pod->deleting;
    if (!result.last || result.last->deleting) result.last = pod;
    if (pod->end != PodEnd::None || !pod->deleting) continue;
    const Time due = pod->node.empty() ? now : *hopeless_from(*pod);
    if (due <= now) result.workloads.insert(group);
    if (due > now) result.wake = std::min(due, result.wake.value_or(due));
  }
  const auto closes_group = [&](const PodPointer& pod) {
    return pod->held && pod->group == group && pod->is_last;
  };
  if (ends_by_itself || std::ranges::any_of(pods, closes_group)) result.last = nullptr;
  return result;
}

}  // namespace rankrun::controller::kueue
