#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "operator/controller/cluster.h"

namespace rankrun::controller {

// Plans a pool and its guests in one pass, and carries the plan out. Thread-safe, for different
// pools.
class PoolKeeper {
 public:
  PoolKeeper(kube::Client client, Cluster& cluster, std::string installation_key)
      : client_(std::move(client)),
        cluster_(cluster),
        installation_key_(std::move(installation_key)) {}

  // Returns when the pool needs its next pass, if nothing changes before.
  std::optional<Time> reconcile(const std::string& name_space, const std::string& name);

 private:
  // Kept between passes.
  struct Memory {
    std::map<std::string, std::string> uses;  // As last planned.
    std::string refusal;
  };

  bool store_status(const PoolRecord& pool, const PoolStatus& status);
  std::string create_holder(const PoolRecord& pool);  // Returns why it is refused, if it is.
  Memory& recall(const std::string& key);

  const kube::Client client_;
  Cluster& cluster_;
  const std::string installation_key_;
  std::mutex mutex_;
  std::map<std::string, Memory> memories_;  // By pool.
};

}  // namespace rankrun::controller
