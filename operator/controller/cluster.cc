#include "operator/controller/cluster.h"

#include <nlohmann/json.hpp>

#include "operator/controller/diagnosis.h"
#include "operator/controller/names.h"
#include "operator/controller/status_writer.h"

namespace rankrun::controller {
namespace {

constexpr auto kBookkeeping = std::to_array<std::string_view>({"managedFields"});

std::string ready_reason(const Status& status) {
  const Condition* ready = find_condition(status, "Ready");
  return ready != nullptr ? ready->reason : "";
}

kube::Event entering_phase(const Status& before, const Status& after) {
  switch (after.phase) {
    case Phase::Pending:
      return {false, before.phase == Phase::Suspended ? "Resumed" : "Started",
              fmt::format("starting attempt {}", after.attempt)};
    case Phase::Restarting:
      return {true, after.missing_pod ? "PodMissing" : "Restarting",
              after.failure ? describe(*after.failure) : "the attempt failed"};
    case Phase::Running:
      return {false, "Running", fmt::format("all ranks of attempt {} have met", after.attempt)};
    case Phase::Suspended:
      return {false, "Suspended", "the job is suspended, and has no pods until it is resumed"};
    case Phase::Succeeded:
      return {false, "Completed", "all ranks have finished, and their outputs are published"};
    case Phase::Failed:
      break;
  }
  return {true, "Failed", after.failure ? describe(*after.failure) : "the job failed"};
}

PodPointer if_owned(const Job& job, PodPointer pod) {
  return pod && pod->job_uid == job.uid ? std::move(pod) : nullptr;
}

}  // namespace

std::vector<kube::Event> announcements(const Status& before, const Status& after) {
  std::vector<kube::Event> events;
  // An attempt that only brings new pods has no failure to tell of.
  const bool is_renewal = after.pod_generation != before.pod_generation;
  if (after.phase != before.phase || (after.attempt != before.attempt && !is_renewal)) {
    events.push_back(entering_phase(before, after));
  }
  if (const std::string reason = ready_reason(after);
      is_stuck(reason) && reason != ready_reason(before)) {
    events.push_back({true, reason, find_condition(after, "Ready")->message});
  }
  const Condition* stalled = find_condition(after, "Stalled");
  if (stalled != nullptr && find_condition(before, "Stalled") == nullptr) {
    events.push_back({true, "Stalled", stalled->message});
  }
  for (const std::string& node : after.bad_nodes) {
    if (before.bad_nodes.contains(node)) continue;
    events.push_back({true, "BadNode", fmt::format("a GPU has failed on node {}", node)});
  }
  const std::set<std::string> avoided = avoided_nodes(before);
  for (const std::string& node : avoided_nodes(after)) {
    if (avoided.contains(node)) continue;
    events.push_back(
        {true, "NodeAvoided",
         fmt::format("the job has twice lost pods on node {}, which its next pods avoid", node)});
  }
  for (const auto& [spare, place] : after.spares) {
    if (!place || pod_behind(before, *place) == spare) continue;
    events.push_back(
        {false, "SpareUsed", fmt::format("spare {} takes the place of pod {}", spare, *place)});
  }
  if (const auto& checkpoint = after.checkpoint;
      checkpoint != before.checkpoint && checkpoint && checkpoint->restored_by != 0) {
    events.push_back({false, "Restored",
                      fmt::format("attempt {} starts from checkpoint {}", checkpoint->restored_by,
                                  checkpoint->number)});
  }
  return events;
}

Cluster::Cluster(const kube::Client& client, const std::string& name_space, Metrics& metrics)
    : metrics_(metrics),
      events_(client, "rankrun-operator"),
      jobs_(read_job),
      pods_([](const Json& object, const PodRecord*) { return read_pod(object); }),
      pools_([](const Json& object, const PoolRecord*) { return read_pool(object); }),
      job_reflector_(client.ignoring(kBookkeeping), kRankJobs.path(name_space), "", jobs_),
      pod_reflector_(client.ignoring(kUnreadLists), kube::kPods.path(name_space), kJobLabel, pods_),
      pool_reflector_(client, kRankPools.path(name_space), "", pools_) {}

std::vector<JobPointer> Cluster::guests_of(const std::string& name_space,
                                           const std::string& pool) const {
  std::vector<JobPointer> jobs = jobs_.with_prefix(kube::key_of(name_space, ""));
  std::erase_if(jobs, [&](const JobPointer& record) { return record->job->spec.pool != pool; });
  return jobs;
}

PodPointer Cluster::pool_pod(const JobRecord& guest, int index, const kube::Client* client) const {
  const std::vector<std::string>& names = guest.status.pool_pods;
  if (index < 0 || index >= std::ssize(names) || names[index].empty()) return nullptr;
  if (client == nullptr) return pods_.find(kube::key_of(guest.job->name_space, names[index]));
  const Json object = client->find(kube::kPods.path(guest.job->name_space, names[index]));
  return object.is_null() ? nullptr : std::make_shared<PodRecord>(read_pod(object));
}

Pods Cluster::pods_of(const Job& job) const {
  Pods pods = pods_.with_prefix(kube::key_of(job.name_space, name_stem(job)));
  std::erase_if(pods, [&](const PodPointer& pod) { return pod->job_uid != job.uid; });
  return pods;
}

PodPointer Cluster::pod_of(const Job& job, int generation, int index) const {
  return if_owned(job, pods_.find(kube::key_of(job.name_space, pod_name(job, generation, index))));
}

Pods Cluster::held_orphans(const std::string& job_key, const std::string& job_uid) const {
  const size_t name = job_key.find('/') + 1;
  Pods pods = pods_.with_prefix(job_key.substr(0, name) + readable_stem(job_key.substr(name)));
  std::erase_if(pods, [&](const PodPointer& pod) {
    return !pod->held || !pod->deleting || pod->job_key != job_key || pod->job_uid == job_uid;
  });
  return pods;
}

JobPointer Cluster::fetch_job(const kube::Client& client, const std::string& name_space,
                              const std::string& name) {
  const Json object = client.find(kRankJobs.path(name_space, name));
  return object.is_null() ? nullptr : jobs_.observe(object);
}

PodPointer Cluster::fetch_pod(const kube::Client& client, const Job& job, int generation,
                              int index) {
  const Json object =
      client.find(kube::kPods.path(job.name_space, pod_name(job, generation, index)));
  // The watch would never bring the deletion of a pod that lacks our label.
  if (object.is_null() || read_pod(object).job_uid != job.uid) return nullptr;
  return pods_.observe(object);
}

bool Cluster::store_status(const kube::Client& client, const JobRecord& record,
                           const Status& status) {
  const Job& job = *record.job;
  if (!write_status(client, jobs_, kRankJobs, kKind, job, record.resource_version, status)) {
    return false;
  }
  metrics_.status_changed(record.status, status);
  for (kube::Event& event : announcements(record.status, status)) announce(job, std::move(event));
  return true;
}

void Cluster::announce(const Job& job, kube::Event event) {
  kube::log::info("job changed", {{"job", kube::key_of(job.name_space, job.name)},
                                  {"reason", event.reason},
                                  {"detail", event.message}});
  events_.record({std::string(kApiVersion), std::string(kKind), job.name_space, job.name, job.uid},
                 std::move(event));
}

}  // namespace rankrun::controller
