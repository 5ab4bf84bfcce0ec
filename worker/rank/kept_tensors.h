#pragma once

#include <functional>
#include <string>
#include <vector>

#include "worker/rank/pod_cache.h"
#include "worker/tensor/tensor.h"

namespace rankrun {

// Calls `fetch` once for all ranks of the pod and all attempts, if the work folder has room for its
// tensors. They are then private mappings of one file, so they take their memory only once, and a
// rank that changes them spoils nobody else's.
std::vector<Tensor> fetch_once(const PodCache& cache, const std::string& name,
                               const std::function<std::vector<Tensor>()>& fetch);

}  // namespace rankrun
