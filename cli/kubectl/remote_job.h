#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "cli/kubectl/target.h"
#include "operator/controller/job_record.h"
#include "operator/controller/pod_record.h"

namespace rankrun::kubectl {

struct RemotePod {
  controller::PodRecord record;
  Json worker_state;
  int64_t metrics_port = 0;
};

// One RankJob on the cluster, by its UID: a later job of the same name is another.
class RemoteJob {
 public:
  // Empty if there is none. Throws if the cluster has no RankJobs at all.
  static std::optional<RemoteJob> find(const Target& target, const std::string& name);

  // The name may begin with "rankjob/", as kubectl prints it.
  static RemoteJob named(const Target& target, const std::string& name);

  static RemoteJob create(const Target& target, Json object);

  const Target& target() const { return target_; }
  const Job& job() const { return *record_.job; }

  // As it was last seen.
  const Status& status() const { return record_.status; }

  // Of every generation, by index. With `indices`, only those.
  std::vector<RemotePod> pods(const std::vector<int>& indices = {}) const;

  // For a pool's guest, the same of the pods that its status has at this moment.
  std::vector<RemotePod> pool_pods(const std::vector<int>& indices) const;
  bool is_guest() const { return !job().spec.pool.empty(); }

  kube::Query pod_selector(const std::vector<int>& indices) const;

  // Calls back with each status until the job ends or `stop` is requested. It outlasts an API
  // server that is away, and throws if the job is deleted.
  void follow(const std::stop_token& stop, const std::function<void(const Status&)>& on_status);

  // Deletes the job. Returns true once its pods have gone too, and false when a minute has passed
  // or `impatience` is requested.
  bool remove(const std::stop_token& impatience) const;

  // Waits a few seconds for the pods that may be recording the job's failure.
  void await_record(const std::stop_token& stop) const;

  // Reads the status again, if the job is still there.
  void refresh();

  // As remove() without waiting, for a job whose ranks have ended.
  void discard() const;

 private:
  RemoteJob(Target target, const Json& object);

  std::string path() const;

  Target target_;
  controller::JobRecord record_;
};

}  // namespace rankrun::kubectl
