#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/api/job.h"
#include "common/api/status.h"
#include "operator/controller/kueue.h"

namespace rankrun::controller {

// What the operator keeps of a RankJob.
struct JobRecord {
  // Never null. If the spec is invalid, this has only the job's identity and TTL.
  std::shared_ptr<const Job> job;
  std::string invalid;  // Why parse_job refused the spec, or empty.
  Status status;
  std::string resource_version;
  int64_t generation = 0;
  bool deleting = false;
  kueue::Labels kueue_labels;
  std::string pool_digest;  // For a pool's holder: of all that the pool has asked of it.
};

using JobPointer = std::shared_ptr<const JobRecord>;

// Takes the spec from `previous`, which may be null, if it has not changed since.
JobRecord read_job(const Json& object, const JobRecord* previous);

}  // namespace rankrun::controller
