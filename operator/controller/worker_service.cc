#include "operator/controller/worker_service.h"

#include <algorithm>

#include "operator/policy/workers.h"

namespace rankrun::controller {
namespace {

constexpr int kTries = 5;

Location stop(std::string explanation) { return {Verdict::Stop, std::move(explanation)}; }

// A caller's names go into the path of a request to the API server.
bool is_object_name(std::string_view name) {
  return !name.empty() && name.size() <= 253 && name.front() != '.' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == name.npos;
}

}  // namespace

WorkerService::WorkerService(kube::Client client, Cluster& cluster, Metrics& metrics,
                             std::string installation_key)
    : client_(std::move(client)),
      cluster_(cluster),
      metrics_(metrics),
      installation_key_(std::move(installation_key)) {}

Location WorkerService::locate(const LocateRequest& request) {
  Location location = answer(
      request.caller, [&](Status& status, const Spec& spec, const PodRecord& pod) -> Location {
        if (pod.deleting) return stop("this pod is being deleted");
        // Until then the controller may make a pod again, which must not find an attempt under way.
        if (!status.scheduled_time && status.phase != Phase::Suspended &&
            !is_terminal(status.phase)) {
          return {Verdict::Wait, "not all of the job's pods have a node"};
        }
        return policy::locate(status, spec, request, installation_key_, now());
      });
  metrics_.worker_answered("locate", location.verdict);
  return location;
}

Verdict WorkerService::advance(const Progress& progress) {
  const Location location =
      answer(progress.caller, [&](Status& status, const Spec& spec, const PodRecord& pod) {
        // The deletion is why such a pod fails, and the controller reports that.
        if (pod.deleting && progress.milestone != Milestone::Succeeded) {
          return stop("this pod is being deleted");
        }
        return Location{policy::advance(status, spec, progress, now())};
      });
  metrics_.worker_answered("advance", location.verdict);
  return location.verdict;
}

Location WorkerService::answer(const Caller& caller, const Rule& rule) {
  if (!is_object_name(caller.name_space) || !is_object_name(caller.job_name)) {
    return stop("there is no such job");
  }
  for (int tries = 0; tries < kTries; ++tries) {
    const bool cached = tries == 0;
    const JobPointer record =
        cached ? cluster_.jobs().find(kube::key_of(caller.name_space, caller.job_name))
               : cluster_.fetch_job(client_, caller.name_space, caller.job_name);
    Location location = stop("the job has been deleted");
    if (record && record->job->uid == caller.job_uid && !record->deleting) {
      Status status = record->status;
      const int generation = generation_of(status, caller.pod_index);
      const PodPointer pod =
          cached ? cluster_.pod_of(*record->job, generation, caller.pod_index)
                 : cluster_.fetch_pod(client_, *record->job, generation, caller.pod_index);
      location = pod && pod->uid == caller.pod_uid
                     ? rule(status, record->job->spec, *pod)
                     : stop("this pod is not one of the job's current pods");
      if (status != record->status) {
        if (cluster_.store_status(client_, *record, status)) return location;
        continue;
      }
    }
    if (!cached || location.verdict != Verdict::Stop) return location;
  }
  return {Verdict::Wait, "the job keeps changing"};
}

}  // namespace rankrun::controller
