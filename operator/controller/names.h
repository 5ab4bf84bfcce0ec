#pragma once

#include <string>

#include "common/api/job.h"
#include "operator/kube/object.h"

// What a job's objects are called. A name follows from the job's UID and from numbers stored in its
// status, so asking twice for a pod cannot make two, and a new job of the same name starts clean.
namespace rankrun::controller {

inline constexpr kube::Resource kRankJobs{"/apis/rankrun.dev/v1alpha1", "rankjobs"};
inline constexpr kube::Resource kRankPools{"/apis/rankrun.dev/v1alpha1", "rankpools"};

inline constexpr const char* kJobLabel = "rankrun.dev/job";
inline constexpr const char* kPodIndexLabel = "rankrun.dev/pod-index";
inline constexpr const char* kPodGenerationLabel = "rankrun.dev/pod-generation";
inline constexpr const char* kPodGroupLabel = "rankrun.dev/pod-group";
inline constexpr const char* kTopologyGroupLabel = "rankrun.dev/topology-group";
inline constexpr const char* kProtocolAnnotation = "rankrun.dev/protocol";  // kProtocol.
inline constexpr const char* kPoolDigestAnnotation = "rankrun.dev/pool-digest";
inline constexpr const char* kWorkerContainer = "worker";
inline constexpr const char* kGpuResource = "nvidia.com/gpu";  // And the taint of nodes with it.
inline constexpr const char* kMetricsPortName = "rankrun-metrics";

// The job that holds a pool's pods has the pool's name and this.
inline constexpr std::string_view kHolderEnding = "-pool";
std::string holder_name(const std::string& pool);

// The name of the job's Secret, and the start of its pods' names.
std::string name_stem(const Job& job);

// What the names of all pods begin with, of every job that has had this name.
std::string readable_stem(const std::string& job_name);

// The name under which Kueue, a gang scheduler or pod affinity knows the pods of a generation, and
// those that replace one of them.
std::string group_name(const Job& job, int pod_generation);

// A DNS label, so that it can be the pod's host name.
std::string pod_name(const Job& job, int generation, int index);

}  // namespace rankrun::controller
