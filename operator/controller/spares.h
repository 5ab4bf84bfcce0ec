#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "common/api/spec.h"
#include "operator/controller/pod_record.h"

// A spare is a pod with an index past the job's own. It keeps its name and its labels when it takes
// another's place, which only the status shows.
namespace rankrun::controller {

// The least time between two tries at making spares, since one may fail as it starts.
inline constexpr std::chrono::seconds kSparePause(15);

// The pod as the job has it. A spare has the index and the generation of the place that it has
// taken, and a pod that was made for that place is out of date.
PodRecord as_placed(PodRecord pod, const Status& status);
PodPointer as_placed(const PodPointer& pod, const Status& status);

// Whether the pod was a spare, and the job has done with it.
bool is_former_spare(const PodRecord& pod, const Status& status, const Spec& spec);

// Gives each of these places to a spare that runs, while there is one. Returns their addresses.
std::vector<std::string> call_spares(Status& status, const Pods& pods,
                                     const std::vector<int>& places);

// Whether renew_spares() has anything to do.
bool lacks_spares(const Status& status, const Spec& spec, const Pods& pods);

// Gives up the spares that are of no use, and returns the indices of those to create.
std::vector<int> renew_spares(Status& status, const Spec& spec, const Pods& pods);

}  // namespace rankrun::controller
