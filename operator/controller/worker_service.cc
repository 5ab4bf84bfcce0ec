#include "operator/controller/worker_service.h"

#include <algorithm>

#include "common/api/worker.h"
#include "common/base/crypto.h"
#include "common/policy/lifecycle.h"
#include "common/policy/workers.h"

namespace rankrun::controller {
namespace {

constexpr int kTries = 5;

Location stop(std::string explanation) { return {Verdict::Stop, std::move(explanation)}; }

// Of what in it can change a result.
std::string digest_of_template(const Spec& spec) {
  const Json pod = spec.pod_template.empty() ? Json() : Json::parse(spec.pod_template);
  Json parts = Json::array({kube::field(pod, {"spec", "volumes"})});
  for (const Json& container : kube::field(pod, {"spec", "containers"})) {
    for (const char* key : {"env", "envFrom", "volumeMounts", "workingDir"}) {
      const Json& part = kube::field(container, {key});
      if (!part.is_null()) parts.push_back(part);
    }
  }
  return sha256(parts.dump());
}

}  // namespace

Location answer_pod(Status& status, const Spec& spec, const PodRecord* current,
                    const LocateRequest& request, std::string_view installation_key, Time now) {
  if (current == nullptr || current->uid != request.caller.pod_uid) {
    return {Verdict::Stop, "this pod is not one of the job's current pods"};
  }
  if (current->deleting) return {Verdict::Stop, "this pod is being deleted"};
  if (request.last_guest)
    return {policy::is_active(status) ? Verdict::Wait : Verdict::Stop, "the pool has ended"};
  // Until then the controller may make a pod again, which must not find an attempt under way.
  if (!status.scheduled_time && policy::is_active(status) && !request.is_leaving) {
    return {Verdict::Wait, "not all of the job's pods have a node"};
  }
  Location location = policy::locate(status, spec, request, installation_key, now);
  if (!request.is_preparing || !spec.items || location.verdict != Verdict::Proceed) return location;
  if (current->image != 0) {
    location.image = fmt::format("{:016x} {}", current->image, digest_of_template(spec));
  } else if (current->obstacle != Obstacle::None) {
    return {Verdict::Wait, "the kubelet has not said which image the pod runs"};
  }
  return location;
}

Verdict answer_pod(Status& status, const Spec& spec, const PodRecord* current,
                   const Progress& progress, Time now) {
  if (is_timeless(progress.milestone)) return policy::advance(status, spec, progress, now);
  if (current == nullptr || current->uid != progress.caller.pod_uid) return Verdict::Stop;
  // The deletion is why such a pod fails, and the controller reports that.
  if (current->deleting && progress.milestone != Milestone::Succeeded) return Verdict::Stop;
  return policy::advance(status, spec, progress, now);
}

WorkerService::WorkerService(kube::Client client, Cluster& cluster, Metrics& metrics,
                             std::string installation_key)
    : client_(std::move(client)),
      cluster_(cluster),
      metrics_(metrics),
      installation_key_(std::move(installation_key)) {}

Location WorkerService::locate(const LocateRequest& request) {
  Location location = answer(request.caller, /*trusts_cache=*/true,
                             [&](Status& status, const Spec& spec, const PodRecord* pod) {
                               Location told =
                                   answer_pod(status, spec, pod, request, installation_key_, now());
                               if (!request.last_guest || told.verdict == Verdict::Stop)
                                 return told;
                               return next_guest(request, spec.holds, pod->name);
                             });
  metrics_.worker_answered("locate", location.verdict);
  return location;
}

Location WorkerService::next_guest(const LocateRequest& request, const std::string& pool,
                                   const std::string& pod_name) const {
  if (pool.empty()) return stop("the job holds no pool");
  for (const JobPointer& record : cluster_.guests_of(request.caller.name_space, pool)) {
    const Status& status = record->status;
    const auto place = std::ranges::find(status.pool_pods, pod_name);
    if (place == status.pool_pods.end() || !policy::is_active(status) || record->deleting) continue;
    std::string turn = fmt::format("{} {}", record->job->uid, status.attempt);
    if (turn == request.last_guest) continue;
    Job job = *record->job;
    job.spec.requirements.clear();  // The pool has them.
    job.spec.requirements_uri.clear();
    const auto index = static_cast<int>(place - status.pool_pods.begin());
    return {.verdict = Verdict::Proceed,
            .guest = Guest{encode_worker_job(job), job_token(installation_key_, job.uid), index,
                           std::move(turn)}};
  }
  return {Verdict::Wait, "no job needs this pod"};
}

Verdict WorkerService::advance(const Progress& progress) {
  const Location location =
      answer(progress.caller, /*trusts_cache=*/progress.milestone != Milestone::Staged,
             [&](Status& status, const Spec& spec, const PodRecord* pod) {
               return Location{answer_pod(status, spec, pod, progress, now())};
             });
  metrics_.worker_answered("advance", location.verdict);
  return location.verdict;
}

Location WorkerService::answer(const Caller& caller, bool trusts_cache, const Rule& rule) {
  if (!kube::is_object_name(caller.name_space) || !kube::is_object_name(caller.job_name)) {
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
      const int index = pod_behind(status, caller.pod_index);
      const int generation = generation_of(status, index);
      const PodPointer pod =
          !record->job->spec.pool.empty()
              ? cluster_.pool_pod(*record, caller.pod_index, cached ? nullptr : &client_)
          : cached ? cluster_.pod_of(*record->job, generation, index)
                   : cluster_.fetch_pod(client_, *record->job, generation, index);
      location = rule(status, record->job->spec, pod.get());
      if (status != record->status) {
        if (cluster_.store_status(client_, *record, status)) return location;
        continue;
      }
    }
    if (!cached || (trusts_cache && location.verdict != Verdict::Stop)) return location;
  }
  return {Verdict::Wait, "the job keeps changing"};
}

}  // namespace rankrun::controller
