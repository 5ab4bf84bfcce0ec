#pragma once

#include <cstdint>
#include <vector>

#include "worker/output/report.h"
#include "worker/runtime/runtime.h"

namespace rankrun::worker::rank {

// Times the function, after one call to warm up. Every rank calls this, and all make the same
// number of calls, since the function may hold collectives. It may change the arguments.
output::Samples time_function(runtime::Function& function, const std::vector<Tensor>& arguments,
                              const Benchmark& benchmark, const runtime::RankContext& context);

}  // namespace rankrun::worker::rank
