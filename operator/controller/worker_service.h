#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/api/messages.h"
#include "common/api/spec.h"
#include "common/link/link.h"
#include "operator/controller/cluster.h"
#include "operator/controller/pod_record.h"

namespace rankrun::controller {

// What a supervisor is told. `current` is the job's current pod of the caller's index, or null. Any
// change to `status` must be stored before the answer is sent.

Location answer_pod(Status& status, const Spec& spec, const PodRecord* current,
                    const LocateRequest& request, std::string_view installation_key, Time now);

Verdict answer_pod(Status& status, const Spec& spec, const PodRecord* current,
                   const Progress& progress, Time now);

// Answers supervisors, on every replica. A change of status is stored before it is answered, and a
// caller is told to stop or to publish only on the API server's word, never on the cache's.
class WorkerService : public link::Handler {
 public:
  // `cluster` and `metrics` must outlive the service.
  WorkerService(kube::Client client, Cluster& cluster, Metrics& metrics,
                std::string installation_key);

  Location locate(const LocateRequest& request) override;
  Verdict advance(const Progress& progress) override;

 private:
  // One of answers.h.
  using Rule = std::function<Location(Status& status, const Spec& spec, const PodRecord* pod)>;

  Location next_guest(const LocateRequest& request, const std::string& pool,
                      const std::string& pod_name) const;
  Location answer(const Caller& caller, bool trusts_cache, const Rule& rule);

  const kube::Client client_;
  Cluster& cluster_;
  Metrics& metrics_;
  const std::string installation_key_;
};

}  // namespace rankrun::controller
