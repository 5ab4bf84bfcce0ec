#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "operator/controller/cluster.h"
#include "operator/controller/plan.h"
#include "operator/controller/pod_writer.h"
#include "operator/controller/pool_keeper.h"
#include "operator/kube/work_queue.h"

namespace rankrun::controller {

// The leader's loop, for one term: whenever a job or one of its pods changes, it plans that job
// and carries the plan out. A pool and its guests are planned together.
class Controller {
 public:
  // The cluster must be synced. It and `metrics` must outlive the controller.
  Controller(const kube::Client& client, Cluster& cluster, Metrics& metrics, PodSettings settings,
             std::string installation_key);
  ~Controller();

  // Returns when `stop` is requested.
  void run(const std::stop_token& stop);

 private:
  // Kept between passes, and used only by the thread that has taken the job's key.
  struct Memory {
    std::string job_uid;
    int attempt = 0;
    Notes notes;
    bool secret_exists = false;
    bool has_asked_for_policy = false;
    std::optional<std::string> pod_group;  // The gang scheduler's, as last written.
    kube::Backoff refusals{std::chrono::milliseconds(500), std::chrono::seconds(15)};
  };

  void work(const std::stop_token& stop);

  // These return when the job needs its next pass, if nothing changes before. It gets none for the
  // time `rest`.
  std::optional<Time> reconcile(const std::string& key, kube::Delay& rest);
  std::optional<Time> carry_out(const Plan& plan, const JobRecord& record, Memory& memory);

  std::optional<Refusal> create_pods(const Plan& plan, const JobRecord& record, Memory& memory);
  std::optional<Refusal> keep_pod_group(const Plan& plan, const Job& job, Memory& memory);
  Memory& recall(const std::string& key, const JobRecord& record);
  void forget(const std::string& key);
  void job_changed(const Job& job);
  void pod_changed(const PodPointer& pod, bool erased);

  const kube::Client client_;
  Cluster& cluster_;
  Metrics& metrics_;
  const std::chrono::seconds placement_timeout_;
  const PodWriter writer_;
  PoolKeeper pools_;
  const std::string installation_key_;
  kube::WorkQueue queue_;

  std::mutex mutex_;  // Guards the two maps, which are by job key.
  std::map<std::string, Memory> memories_;
  std::map<std::string, Pods> erased_;  // Since the job's last pass.
};

}  // namespace rankrun::controller
