#pragma once

#include <cstdint>
#include <vector>

#include "worker/output/report.h"
#include "worker/runtime/runtime.h"

namespace rankrun::worker::rank {

// Times a function that is bound to these arguments, after one call to warm up. Every rank calls
// this, and all make the same number of calls, since the function may hold collectives.
output::Samples time_call(const std::function<void()>& call, const std::vector<Tensor>& arguments,
                          const Benchmark& benchmark, const runtime::RankContext& context);

}  // namespace rankrun::worker::rank
