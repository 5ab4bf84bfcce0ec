#include "operator/controller/spares.h"

#include <algorithm>
#include <map>

namespace rankrun::controller {
namespace {

// Those that have no place, by index, with null for one that does not exist.
std::map<int, PodPointer> waiting_spares(const Status& status, const Pods& pods) {
  std::map<int, PodPointer> spares;
  for (const auto& [index, place] : status.spares) {
    if (!place) spares[index] = nullptr;
  }
  for (const PodPointer& pod : pods) {
    if (pod->generation == status.pod_generation && spares.contains(pod->index)) {
      spares[pod->index] = pod;
    }
  }
  return spares;
}

bool is_useless(const PodRecord& pod, const Status& status) {
  return pod.deleting || pod.finished || pod.failure || pod.exited_well || pod.node_lost ||
         pod.is_foreign || status.bad_nodes.contains(pod.node);
}

}  // namespace

PodRecord as_placed(PodRecord pod, const Status& status) {
  if (pod.generation != generation_of(status, pod.index)) return pod;
  if (const auto spare = status.spares.find(pod.index); spare != status.spares.end()) {
    pod.index = spare->second.value_or(pod.index);
    pod.generation = generation_of(status, pod.index);
  } else if (pod_behind(status, pod.index) != pod.index) {
    --pod.generation;
  }
  return pod;
}

PodPointer as_placed(const PodPointer& pod, const Status& status) {
  if (!status.spares.contains(pod->index) && pod_behind(status, pod->index) == pod->index)
    return pod;
  return std::make_shared<PodRecord>(as_placed(*pod, status));
}

bool is_former_spare(const PodRecord& pod, const Status& status, const Spec& spec) {
  const int number = pod.index - pod_count(spec);
  return number >= 0 && number < status.spares_made && !status.spares.contains(pod.index);
}

std::vector<std::string> call_spares(Status& status, const Pods& pods,
                                     const std::vector<int>& places) {
  Pods warm;
  for (const auto& [index, pod] : waiting_spares(status, pods)) {
    if (pod && pod->obstacle == Obstacle::None && !is_useless(*pod, status)) warm.push_back(pod);
  }
  const std::set<std::string> avoided = avoided_nodes(status);
  std::ranges::stable_partition(warm,
                                [&](const auto& pod) { return !avoided.contains(pod->node); });
  std::vector<std::string> addresses;
  for (size_t next = 0; next < std::min(warm.size(), places.size()); ++next) {
    status.spares[warm[next]->index] = places[next];
    if (!warm[next]->address.empty()) addresses.push_back(warm[next]->address);
  }
  return addresses;
}

bool lacks_spares(const Status& status, const Spec& spec, const Pods& pods) {
  const auto is_sound = [&](const auto& spare) {
    return spare.second && !is_useless(*spare.second, status);
  };
  return spec.spares > 0 &&
         std::ranges::count_if(waiting_spares(status, pods), is_sound) < spec.spares;
}

std::vector<int> renew_spares(Status& status, const Spec& spec, const Pods& pods) {
  std::vector<int> missing;
  int count = 0;
  for (const auto& [index, pod] : waiting_spares(status, pods)) {
    if (pod && is_useless(*pod, status)) {
      status.spares.erase(index);
      continue;
    }
    ++count;
    if (!pod) missing.push_back(index);
  }
  for (; count < spec.spares; ++count) {
    status.spares[missing.emplace_back(pod_count(spec) + status.spares_made++)];
  }
  return missing;
}

}  // namespace rankrun::controller
