#include "operator/controller/gang.h"

#include <array>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "operator/kube/object.h"

namespace rankrun::controller {
namespace {

// Places in objects are JSON pointers.
struct Gang {
  const char* api_root;
  const char* provider;
  const char* scheduler_name;  // As its own chart installs it. Null for the default scheduler.
  const char* name_in_pod;
  const char* count_in_group;
  bool wants_resources;
  bool has_priority;
};

// In the order of GangScheduler.
constexpr auto kGangs = std::to_array<Gang>({
    {"/apis/scheduling.volcano.sh/v1beta1", "Volcano", "volcano",
     "/metadata/annotations/scheduling.k8s.io~1group-name", "/spec/minMember", true, true},
    {"/apis/scheduling.x-k8s.io/v1alpha1", "the scheduler plugin Coscheduling",
     "scheduler-plugins-scheduler", "/metadata/labels/scheduling.x-k8s.io~1pod-group",
     "/spec/minMember", true, false},
    {"/apis/scheduling.k8s.io/v1beta1", "Kubernetes 1.37 with the feature gate GenericWorkload",
     nullptr, "/spec/schedulingGroup/podGroupName", "/spec/schedulingPolicy/gang/minCount", false,
     true},
});

const Gang& gang_of(GangScheduler scheduler) { return kGangs.at(std::to_underlying(scheduler)); }

std::string api_version_of(const Gang& gang) {
  return std::string(gang.api_root).substr(std::string_view("/apis/").size());
}

}  // namespace

kube::Resource pod_groups_of(GangScheduler scheduler) {
  return {gang_of(scheduler).api_root, "podgroups"};
}

std::string how_to_get(GangScheduler scheduler) {
  const Gang& gang = gang_of(scheduler);
  return fmt::format("the cluster has no PodGroups of {}: spec.scheduling.scheduler needs {}",
                     api_version_of(gang), gang.provider);
}

Json gang_membership(GangScheduler scheduler, const std::string& group) {
  const Gang& gang = gang_of(scheduler);
  Json pod;
  pod[Json::json_pointer(gang.name_in_pod)] = group;
  if (gang.scheduler_name != nullptr) pod["spec"]["schedulerName"] = gang.scheduler_name;
  return pod;
}

Json gang_group(const Spec& spec, const Json& first_pod, const Json& last_pod) {
  const Gang& gang = gang_of(spec.scheduling.scheduler.value());
  const int count = pod_count(spec);
  Json group = {{"apiVersion", api_version_of(gang)}, {"kind", "PodGroup"}};
  group[Json::json_pointer(gang.count_in_group)] = count;
  if (!spec.scheduling.queue.empty()) group["spec"]["queue"] = spec.scheduling.queue;

  const std::string priority = kube::text(first_pod, {"spec", "priorityClassName"});
  if (gang.has_priority && !priority.empty()) group["spec"]["priorityClassName"] = priority;
  if (gang.wants_resources) {
    kube::Resources last = kube::requests_of(kube::field(last_pod, {"spec"}));
    for (const auto& [name, amount] : kube::requests_of(kube::field(first_pod, {"spec"}))) {
      group["spec"]["minResources"][name] =
          kube::format_quantity(amount * (count - 1) + last[name]);
    }
  }
  return group;
}

}  // namespace rankrun::controller
