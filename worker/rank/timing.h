#pragma once

#include <cstdint>
#include <vector>

#include "operator/api/status.h"
#include "worker/runtime/runtime.h"

namespace rankrun {

struct Samples {
  int64_t number = 0;           // Calls in the last sample.
  std::vector<double> seconds;  // For one call, in each sample.
};

// Times the function, after one call to warm up. Every rank calls this, and all make the same
// number of calls, since the function may hold collectives. It may change the arguments.
Samples time_function(Function& function, const std::vector<Tensor>& arguments,
                      const Benchmark& benchmark, const RankContext& context);

// The figures of the slowest rank, from each rank's samples.
BenchmarkResult summarise(int64_t number, std::vector<std::vector<double>> samples);

}  // namespace rankrun
