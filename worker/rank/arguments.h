#pragma once

#include <vector>

#include "worker/rank/work.h"

namespace rankrun {

// The tensors of the rank's shard, and then its part of spec.arguments. Each task may change its
// own. An Error names the field or the file.
std::vector<FetchedTensor> fetch_arguments(const Assignment& rank, const Task& task);

std::vector<PlacedValue> plain_values(const Spec& spec);

}  // namespace rankrun
