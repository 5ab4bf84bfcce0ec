#pragma once

#include <string>

#include "operator/api/job.h"
#include "operator/kube/object.h"

// What a job's objects are called. A name follows from the job's UID and from numbers stored in its
// status, so asking twice for a pod cannot make two, and a new job of the same name starts clean.
namespace rankrun::controller {

inline constexpr kube::Resource kRankJobs{"/apis/rankrun.dev/v1alpha1", "rankjobs"};

inline constexpr const char* kJobLabel = "rankrun.dev/job";
inline constexpr const char* kPodIndexLabel = "rankrun.dev/pod-index";
inline constexpr const char* kPodGenerationLabel = "rankrun.dev/pod-generation";
inline constexpr const char* kWorkerContainer = "worker";

// The name of the job's Secret, and the start of its pods' names.
std::string name_stem(const Job& job);

// A DNS label, so that it can be the pod's host name.
std::string pod_name(const Job& job, int generation, int index);

}  // namespace rankrun::controller
