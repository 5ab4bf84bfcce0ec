#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/controller/pod_record.h"
#include "operator/controller/pool_record.h"

namespace rankrun::controller {

// A pool, and all that bears on it, from caches that may be behind.
struct PoolView {
  std::string name;
  PoolPointer pool;                // Null if there is none,
  JobPointer holder;               // as is this if no job has the holder's name.
  Pods pods;                       // That job's.
  std::vector<JobPointer> guests;  // The jobs that name the pool.
  std::string refusal;             // Why the API server last refused the holder, if it did.
};

// What to do about a pool. The guests' statuses are stored first and in order, each on condition
// that the job is still as it was seen, and nothing further is done once one is not.
struct PoolPlan {
  std::vector<std::pair<JobPointer, Status>> guests;  // Those that change, in the queue's order.
  PoolStatus status;
  std::vector<JobPointer> remove;  // Guests that have expired, and a holder that is not wanted.
  bool create_holder = false;
  std::map<std::string, std::string> uses;  // The UID of each ready pod's guest, by its address.
  std::optional<Time> wake;
};

// Guests get whole pods, first come first served.
PoolPlan plan_pool(const PoolView& view, std::string_view installation_key, Time now);

// Why the pool's pods cannot run this job, if they cannot.
std::optional<std::string> refusal_of(const Spec& guest, const PoolRecord& pool);

}  // namespace rankrun::controller
