#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "operator/controller/diagnosis.h"
#include "operator/controller/job_record.h"
#include "operator/controller/pod_record.h"

namespace rankrun::controller {

// How long the pods of a finished job get to exit by themselves, and so keep their logs.
inline constexpr std::chrono::seconds kExitGrace(60);

// The least time after a status write before one that only says what the job waits for.
inline constexpr std::chrono::seconds kQuietTime(1);

// What the leader has learnt about a job that no object shows. A new leader does without it.
struct Notes {
  PodPointer lost;  // A pod known to be gone, marked as deleting.
  std::optional<Refusal> refusal;
  Time status_written;
  Time spares_tried;
};

// What to do about a job. The status is stored first, on condition that the job is still as it was
// seen, and nothing else is done unless that succeeds.
struct Plan {
  Status status;
  std::vector<int> create;  // Pod indices.
  std::vector<int> create_spares;
  std::vector<std::string> knock;  // The addresses of spares that have been given a place.
  Pods remove;
  Pods stop;          // They stay, with their logs.
  std::string group;  // Of the pods, for Kueue, a gang scheduler or a topology; or empty.
  kueue::Release release;
  std::optional<int> look_up;  // A pod that once existed and is not in the cache: is it gone?
  bool remove_job = false;
  std::optional<Time> wake;  // When to plan again if nothing changes.
};

// The controller's whole decision. `pods` are the job's, of any generation, from a cache that may
// be behind. `placement_timeout` is for a job that sets none.
Plan plan_job(const JobRecord& record, const Pods& pods, const Notes& notes, Time now,
              std::chrono::seconds placement_timeout = {});

}  // namespace rankrun::controller
