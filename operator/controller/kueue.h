#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "operator/controller/pod_record.h"
#include "operator/kube/object.h"

// Kueue takes a job's pods as a group, holds each with a finalizer, and keeps their quota in a
// Workload of the group's name. docs/operations/queues.md gives the rules that follow from that.
namespace rankrun::controller::kueue {

inline constexpr kube::Resource kWorkloads{"/apis/kueue.x-k8s.io/v1beta2", "workloads"};
inline constexpr const char* kQueueLabel = "kueue.x-k8s.io/queue-name";
inline constexpr const char* kIndexLabel = "kueue.x-k8s.io/pod-group-pod-index";
inline constexpr const char* kFinalizer = "kueue.x-k8s.io/managed";
inline constexpr const char* kGate = "kueue.x-k8s.io/admission";

// "false" on any pod ends the group once none of its pods runs.
inline constexpr const char* kRetriableAnnotation = "kueue.x-k8s.io/retriable-in-group";

// How long after its grace period a deleted pod may still take to stop.
inline constexpr std::chrono::seconds kStopSlack(30);

using Labels = std::map<std::string, std::string>;

// Those of a job's labels that its pods need. There are none unless it names a queue.
Labels labels_of(const Json& job);

// The pod template that puts a pod into the group.
Json membership(const Labels& labels, const std::string& group, int count, int index);

// Whether Kueue still counts the pod as a member, and so would delete its replacement as one too
// many.
bool takes_a_place(const PodRecord& pod);

// From when on it is no use waiting for such a pod to give up its place. None until it is deleted.
std::optional<Time> hopeless_from(const PodRecord& pod);

// What makes Kueue let go of pods that are no longer wanted.
struct Release {
  std::set<std::string> workloads;  // To delete. Their pods go too.
  PodPointer last;                  // To mark as not retriable. The pods stay, with their logs.
  std::optional<Time> wake;
};

// `group` is the job's current one, or empty if it has none.
Release release(const Pods& pods, const std::string& group, bool job_has_ended, Time now);

}  // namespace rankrun::controller::kueue
