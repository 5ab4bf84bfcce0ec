#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "operator/controller/job_record.h"

namespace rankrun::controller {

struct PoolStatus {
  int64_t observed_generation = 0;
  int ready = 0;  // Ranks, as the next two are. Those that are busy are ready too.
  int busy = 0;
  int waiting = 0;
  std::optional<Time> idle_since;
  Condition condition;             // Ready.
  std::optional<Failure> failure;  // Of its last holder, until it has another.

  bool operator==(const PoolStatus&) const = default;
};

void to_json(Json& json, const PoolStatus& status);

// What the operator keeps of a RankPool. Its pods are those of a RankJob, its holder, which gives
// them all that a job's pods have: packages, queues, gangs and replacements.
struct PoolRecord {
  std::string name;
  std::string name_space;
  std::string uid;
  std::string resource_version;
  int64_t generation = 0;
  bool deleting = false;
  std::chrono::seconds idle_timeout{};  // 0 is for ever.
  std::string holder;                   // The RankJob to create, as JSON text.
  std::string holder_digest;            // As in that one's JobRecord.
  Spec spec;                            // That one's.
  std::string invalid;                  // Why parse_job refuses it, or empty.
  PoolStatus status;
};

using PoolPointer = std::shared_ptr<const PoolRecord>;

PoolRecord read_pool(const Json& object);

}  // namespace rankrun::controller
