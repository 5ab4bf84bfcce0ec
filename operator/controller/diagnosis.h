#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/spec.h"
#include "common/api/status.h"
#include "operator/controller/pod_record.h"

namespace rankrun::controller {

// The API server would not create a job's Secret or one of its pods.
struct Refusal {
  std::string message;
  bool permanent = false;  // The job's own fault, so asking again cannot help.
  Time retry_at;
};

// The reason and message of the Ready condition while ranks have not met.
struct Wait {
  std::string_view reason;
  std::string message;
};

// The most telling obstacle among the pods that exist. The answer holds no count, and keeps to the
// message in `status` while that is true of some pod, so it changes no more often for a large job.
Wait what_is_awaited(const Pods& pods, bool all_exist, const std::optional<Refusal>& refusal,
                     const Spec& spec, const Status& status);

// Whether a job that waits for this reason may need someone's help.
bool is_stuck(std::string_view reason);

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
