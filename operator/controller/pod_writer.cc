#include "operator/controller/pod_writer.h"

#include <algorithm>
#include <functional>

#include <nlohmann/json.hpp>

#include "common/base/threads.h"
#include "operator/controller/gang.h"
#include "operator/controller/names.h"

namespace rankrun::controller {
namespace {

constexpr kube::Resource kNetworkPolicies{"/apis/networking.k8s.io/v1", "networkpolicies"};
constexpr size_t kConnections = 16;
constexpr size_t kBatch = 256;

// The rest is left to the next pass, which first looks at the job again.
void write_batch(size_t count, const std::function<void(size_t)>& write) {
  on_threads(kConnections, std::min(count, kBatch), write);
}

bool is_invalid(const kube::ApiError& error) {
  return error.code() == 400 || error.code() == 413 || error.code() == 422 ||
         std::string_view(error.what()).contains("violates PodSecurity");
}

std::optional<Refusal> refusal_of(std::string_view what, const std::function<void()>& create) {
  try {
    create();
    return std::nullopt;
  } catch (const kube::ApiError& error) {
    // A 500 is kept as a refusal: it is how an unreachable admission webhook shows.
    if (error.code() == 0 || error.conflict()) throw;
    return Refusal{fmt::format("the API server refused {}: {}", what, error.what()),
                   is_invalid(error)};
  } catch (const Error& error) {
    return Refusal{error.what(), error.reason() == Reason::InvalidSpec};
  }
}

}  // namespace

PodWriter::PodWriter(const kube::Client& client, Cluster& cluster, Metrics& metrics,
                     PodSettings settings, std::string installation_key)
    : client_(client.ignoring(kUnreadLists)),
      cluster_(cluster),
      metrics_(metrics),
      settings_(std::move(settings)),
      installation_key_(std::move(installation_key)) {}

void PodWriter::create_network_policy(const Job& job) const try {
  if (!settings_.has_network_policy) return;
  client_.create(kNetworkPolicies.path(job.name_space), build_network_policy(job, settings_));
} catch (const kube::ApiError& error) {
  if (error.transient() && error.code() != 500) throw;
  if (error.already_exists()) return;
  cluster_.announce(job, {true, "NetworkPolicyRefused",
                          fmt::format("any pod may reach the ranks' ports: {}", error.what())});
}

std::optional<Refusal> PodWriter::create_secret(const Job& job) const {
  return refusal_of("the job's Secret", [&] {
    try {
      client_.create(kube::kSecrets.path(job.name_space), build_secret(job, installation_key_));
    } catch (const kube::ApiError& error) {
      if (!error.already_exists()) throw;
    }
  });
}

std::optional<Refusal> PodWriter::keep_only_pod_group(const Job& job,
                                                      const std::string& group) const {
  const GangScheduler scheduler = job.spec.scheduling.scheduler.value();
  const std::string collection = pod_groups_of(scheduler).path(job.name_space);
  return refusal_of("the job's PodGroup", [&] {
    client_.remove_all(collection,
                       fmt::format("{}={},{}!={}", kJobLabel, job.name, kPodGroupLabel, group));
    try {
      if (!group.empty()) client_.create(collection, build_pod_group(job, group, settings_));
    } catch (const kube::ApiError& error) {
      if (error.not_found()) throw Error(Reason::SystemError, "{}", how_to_get(scheduler));
      if (!error.already_exists()) throw;
    }
  });
}

void PodWriter::release(const std::string& name_space, const kueue::Release& release) const {
  for (const std::string& workload : release.workloads) {
    client_.remove(kueue::kWorkloads.path(name_space, workload), "");
  }
  if (!release.last) return;
  const Json patch = {{"metadata", {{"annotations", {{kueue::kRetriableAnnotation, "false"}}}}}};
  const Json pod = client_.merge_patch(kube::kPods.path(name_space, release.last->name), patch);
  if (!pod.is_null()) cluster_.pods().observe(pod);
}

std::optional<Refusal> PodWriter::create(const JobRecord& record, const Plan& plan,
                                         const std::vector<int>& indices) const {
  const Job& job = *record.job;
  const auto build = [&](int index) {
    return build_pod(job,
                     {generation_of(plan.status, index), index, plan.group, record.kueue_labels,
                      plan.status.bad_nodes, avoided_nodes(plan.status)},
                     settings_);
  };
  return refusal_of("a pod", [&] {
    const Json first = build(0);
    write_batch(indices.size(), [&](size_t i) {
      const int index = indices[i];
      const int generation = generation_of(plan.status, index);
      Json pod = index < pod_count(job.spec) - 1 ? first : build(index);
      renumber_pod(pod, job, generation, index);
      create_one(job, pod, generation, index);
    });
  });
}

void PodWriter::create_one(const Job& job, const Json& pod, int generation, int index) const {
  try {
    cluster_.pods().observe(client_.create(kube::kPods.path(job.name_space), pod));
    metrics_.pod_written("create");
  } catch (const kube::ApiError& error) {
    if (!error.already_exists()) throw;
    if (!cluster_.fetch_pod(client_, job, generation, index)) {
      throw Error(Reason::SystemError, "pod {} exists and is not this job's: delete it",
                  pod_name(job, generation, index));
    }
  }
}

void PodWriter::remove(const Job& job, const Pods& pods) const {
  write_batch(pods.size(), [&](size_t i) {
    const Json pod = client_.remove(kube::kPods.path(job.name_space, pods[i]->name), pods[i]->uid);
    if (kube::text(pod, {"kind"}) != "Pod") return;
    cluster_.pods().observe(pod);
    metrics_.pod_written("delete");
  });
}

// The kubelet ends a pod that has passed its deadline, as gracefully as one that is deleted.
void PodWriter::stop(const Job& job, const Pods& pods) const {
  write_batch(pods.size(), [&](size_t i) {
    const Json pod = client_.merge_patch(kube::kPods.path(job.name_space, pods[i]->name),
                                         {{"spec", {{"activeDeadlineSeconds", 1}}}});
    if (!pod.is_null()) cluster_.pods().observe(pod);
  });
}

}  // namespace rankrun::controller
