#include "operator/controller/pool_keeper.h"

#include <nlohmann/json.hpp>

#include "common/api/worker.h"
#include "common/net/socket.h"
#include "operator/controller/names.h"
#include "operator/controller/pool_plan.h"
#include "operator/controller/status_writer.h"

namespace rankrun::controller {
namespace {

constexpr std::chrono::seconds kRefusalPause(5);

}  // namespace

std::optional<Time> PoolKeeper::reconcile(const std::string& name_space, const std::string& name) {
  const std::string key = kube::key_of(name_space, name);
  Memory& memory = recall(key);
  PoolView view{.name = name,
                .pool = cluster_.pools().find(key),
                .holder = cluster_.jobs().find(kube::key_of(name_space, holder_name(name))),
                .guests = cluster_.guests_of(name_space, name),
                .refusal = memory.refusal};
  if (view.holder) view.pods = cluster_.pods_of(*view.holder->job);
  PoolPlan plan = plan_pool(view, installation_key_, now());

  for (const auto& [guest, status] : plan.guests) {
    if (cluster_.store_status(client_, *guest, status)) continue;
    // Either this or the watch brings the newer job, and with it the next pass.
    cluster_.fetch_job(client_, name_space, guest->job->name);
    return std::nullopt;
  }
  // A pod asks what to do every few seconds anyway. A knock makes it ask now.
  for (const auto& [address, guest] : plan.uses) {
    if (memory.uses[address] != guest) net::knock(address, kPoolPort);
  }
  memory.uses = std::move(plan.uses);
  if (!view.pool) {
    const std::scoped_lock lock(mutex_);
    memories_.erase(key);
  }
  const bool has_pool = view.pool && !view.pool->deleting;
  if (has_pool && plan.status != view.pool->status && !store_status(*view.pool, plan.status)) {
    return std::nullopt;
  }
  for (const JobPointer& record : plan.remove) {
    client_.remove(kRankJobs.path(name_space, record->job->name), record->job->uid);
  }
  if (!plan.create_holder) return plan.wake;
  memory.refusal = create_holder(*view.pool);
  if (memory.refusal.empty()) return plan.wake;
  return view.refusal.empty() ? now() : now() + kRefusalPause;
}

bool PoolKeeper::store_status(const PoolRecord& pool, const PoolStatus& status) {
  return write_status(client_, cluster_.pools(), kRankPools, kPoolKind, pool, pool.resource_version,
                      status);
}

std::string PoolKeeper::create_holder(const PoolRecord& pool) try {
  cluster_.jobs().observe(
      client_.create(kRankJobs.path(pool.name_space), Json::parse(pool.holder)));
  return "";
} catch (const kube::ApiError& error) {
  if (error.code() == 0) throw;
  return error.already_exists() ? "" : error.what();
}

PoolKeeper::Memory& PoolKeeper::recall(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  return memories_[key];
}

}  // namespace rankrun::controller
