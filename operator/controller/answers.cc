#include "operator/controller/answers.h"

#include "operator/policy/workers.h"

namespace rankrun::controller {

Location answer_pod(Status& status, const Spec& spec, const PodRecord* current,
                    const LocateRequest& request, std::string_view installation_key, Time now) {
  if (current == nullptr || current->uid != request.caller.pod_uid) {
    return {Verdict::Stop, "this pod is not one of the job's current pods"};
  }
  if (current->deleting) return {Verdict::Stop, "this pod is being deleted"};
  // Until then the controller may make a pod again, which must not find an attempt under way.
  if (!status.scheduled_time && status.phase != Phase::Suspended && !is_terminal(status.phase)) {
    return {Verdict::Wait, "not all of the job's pods have a node"};
  }
  return policy::locate(status, spec, request, installation_key, now);
}

Verdict answer_pod(Status& status, const Spec& spec, const PodRecord* current,
                   const Progress& progress, Time now) {
  if (current == nullptr || current->uid != progress.caller.pod_uid) return Verdict::Stop;
  // The deletion is why such a pod fails, and the controller reports that.
  if (current->deleting && progress.milestone != Milestone::Succeeded) return Verdict::Stop;
  return policy::advance(status, spec, progress, now);
}

}  // namespace rankrun::controller
