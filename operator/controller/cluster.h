#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/api/status.h"
#include "operator/controller/job_record.h"
#include "operator/controller/metrics.h"
#include "operator/controller/pod_record.h"
#include "operator/controller/pool_record.h"
#include "operator/kube/cache.h"
#include "operator/kube/events.h"

namespace rankrun::controller {

// The Events that tell of a change of status.
std::vector<kube::Event> announcements(const Status& before, const Status& after);

// One replica's view of the jobs and their pods, and its one way to write a status. Thread-safe.
class Cluster {
 public:
  // Watches one namespace, or all if it is empty. `metrics` must outlive the cluster.
  Cluster(const kube::Client& client, const std::string& name_space, Metrics& metrics);

  kube::Cache<JobRecord>& jobs() { return jobs_; }
  kube::Cache<PodRecord>& pods() { return pods_; }
  kube::Cache<PoolRecord>& pools() { return pools_; }
  bool synced() const { return jobs_.synced() && pods_.synced() && pools_.synced(); }

  // From the cache: the jobs that name this pool.
  std::vector<JobPointer> guests_of(const std::string& name_space, const std::string& pool) const;

  // From the cache: the job's pods of every generation, and one of them or null.
  Pods pods_of(const Job& job) const;
  PodPointer pod_of(const Job& job, int generation, int index) const;

  // Those that Kueue holds though they are deleted, of jobs with this key and another UID.
  Pods held_orphans(const std::string& job_key, const std::string& job_uid) const;

  // From the API server, and so never behind. Null if there is none, or the pod is not the job's.
  JobPointer fetch_job(const kube::Client& client, const std::string& name_space,
                       const std::string& name);
  PodPointer fetch_pod(const kube::Client& client, const Job& job, int generation, int index);

  // One of the pods that a pool has given its guest, or null: from the cache, or with a client from
  // the API server.
  PodPointer pool_pod(const JobRecord& guest, int index, const kube::Client* client) const;

  // Stores a status and announces the change. False if the job has changed since `record`, or gone.
  [[nodiscard]] bool store_status(const kube::Client& client, const JobRecord& record,
                                  const Status& status);

  // In the log, and as an Event.
  void announce(const Job& job, kube::Event event);

 private:
  Metrics& metrics_;
  kube::EventRecorder events_;
  kube::Cache<JobRecord> jobs_;
  kube::Cache<PodRecord> pods_;
  kube::Cache<PoolRecord> pools_;
  kube::Reflector job_reflector_;
  kube::Reflector pod_reflector_;
  kube::Reflector pool_reflector_;
};

}  // namespace rankrun::controller
