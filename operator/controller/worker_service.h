#pragma once

#include <functional>
#include <string>

#include "operator/controller/cluster.h"
#include "operator/link/server.h"

namespace rankrun::controller {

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

  Location answer(const Caller& caller, bool trusts_cache, const Rule& rule);

  const kube::Client client_;
  Cluster& cluster_;
  Metrics& metrics_;
  const std::string installation_key_;
};

}  // namespace rankrun::controller
