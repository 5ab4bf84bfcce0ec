#pragma once

#include <string>

#include "common/api/job.h"
#include "operator/kube/object.h"

// What each gang scheduler wants of a job: a PodGroup, and a mark on its pods.
namespace rankrun::controller {

kube::Resource pod_groups_of(GangScheduler scheduler);

// The sentence for a cluster that serves no such PodGroups.
std::string how_to_get(GangScheduler scheduler);

// The pod template that puts a pod into the group.
Json gang_membership(GangScheduler scheduler, const std::string& group);

// The PodGroup without its metadata. The job's last pod may need less than the others.
Json gang_group(const Spec& spec, const Json& first_pod, const Json& last_pod);

}  // namespace rankrun::controller
