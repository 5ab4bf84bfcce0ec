#pragma once

#include <optional>
#include <string>

#include "operator/controller/cluster.h"
#include "operator/controller/diagnosis.h"
#include "operator/controller/plan.h"
#include "operator/controller/pod_builder.h"

namespace rankrun::controller {

// Creates and deletes a job's pods over parallel connections. A call does one batch, from the
// front of its list, and enters the results in the cache. That puts the job at the back of the work
// queue, so a huge job takes turns with the others.
//
// Trouble that says nothing about the job, such as an unreachable server, is thrown.
class PodWriter {
 public:
  PodWriter(const kube::Client& client, Cluster& cluster, Metrics& metrics, PodSettings settings,
            std::string installation_key);

  // A refusal is only a Warning Event.
  void create_network_policy(const Job& job) const;

  std::optional<Refusal> create_secret(const Job& job) const;
  std::optional<Refusal> create(const JobRecord& record, const Plan& plan,
                                const std::vector<int>& indices) const;
  void remove(const Job& job, const Pods& pods) const;
  void stop(const Job& job, const Pods& pods) const;

  // For a job with a gang scheduler: makes this PodGroup its only one. An empty name leaves none.
  std::optional<Refusal> keep_only_pod_group(const Job& job, const std::string& group) const;

  void release(const std::string& name_space, const kueue::Release& release) const;

 private:
  void create_one(const Job& job, const Json& pod, int generation, int index) const;

  const kube::Client client_;
  Cluster& cluster_;
  Metrics& metrics_;
  const PodSettings settings_;
  const std::string installation_key_;
};

}  // namespace rankrun::controller
