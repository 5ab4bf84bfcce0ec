#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>

#include "common/api/spec.h"
#include "common/api/status.h"

// What follows a failure: another attempt, or the job's end.
namespace rankrun::policy {

// The pause before the restart that follows this many failures.
std::chrono::seconds backoff(int failures);

// Ends the attempt. The next one starts in the same pods, unless the failure cannot heal or is one
// more than backoffLimit allows.
void end_attempt(Status& status, const Spec& spec, Failure failure, Time now);

// The same for pods that have ended or must be given up, which are replaced. A pod that goes while
// the job restarts, as pods on one node do, is not counted a second time.
void lose_pods(Status& status, const Spec& spec, std::span<const int> indices, Failure failure,
               Time now);

// The pods' workers are of a release that cannot talk with this one. All are replaced, uncounted.
void change_release(Status& status, const Spec& spec, Time now);

// A container was killed whole for memory while it ran these items. The one that ran alone, or that
// was among such items before, is charged a try and named in `failure`. False if the status has no
// room for them.
bool charge_items(Status& status, const Spec& spec, std::span<const int> items, Failure& failure);

// As lose_pods(), for pods whose items have been charged in the job's place.
void lose_pods_to_items(Status& status, const Spec& spec, std::span<const int> indices,
                        Failure failure, Time now);

// Comes before lose_pods(), with each pod's node. Pods that go together count once against theirs.
void count_losses(Status& status, const std::map<int, std::string>& pods);

// Keeps the job's next pods off the nodes of these pods, in which a GPU has failed.
void avoid_nodes(Status& status, const std::map<int, std::string>& bad_pods);

// Ends the attempt for such pods, which are replaced. A job that has never met, and in which no
// rank has a GPU, fails at once: the fault is then the cluster's or the job's, and no one node's.
void leave_gpus(Status& status, const Spec& spec, const std::map<int, std::string>& bad_pods,
                bool has_no_gpu, Failure failure, Time now);

// Whether the job restarts for that reason.
bool is_leaving_gpus(const Status& status);

// The workers have lost touch with a pod. They cannot tell a crash from an eviction, which is free,
// so the attempt stays open until the pod's fate is known or it is heard from again.
void miss_pod(Status& status, int index, Failure failure, Time now);

}  // namespace rankrun::policy
