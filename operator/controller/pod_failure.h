#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "operator/api/spec.h"
#include "operator/api/status.h"
#include "operator/controller/pod_record.h"

namespace rankrun::controller {

// How long a pod that its peers miss may stay silent before it is given up. By then Kubernetes has
// marked a dead node, so that the replacement is not scheduled onto it.
inline constexpr std::chrono::seconds kLongestSilence(45);

struct Loss {
  std::vector<int> indices;
  Failure failure;  // Where several pods have ended, a cause is preferred to the echo of one.
};

// The pods with which an unfinished job cannot go on, if there are any.
std::optional<Loss> lost_pods(const Pods& pods, const Spec& spec, const Status& status, Time now);

}  // namespace rankrun::controller
