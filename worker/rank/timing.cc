#include "worker/rank/timing.h"

#include <emmintrin.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "worker/output/report.h"

namespace rankrun::worker::rank {
namespace {

constexpr double kLeastGrowth = 1.618;
constexpr size_t kCacheLineBytes = 64;

// As in TVM, the first argument is left in the cache.
void flush_cpu_cache(const std::vector<Tensor>& arguments) {
  for (const Tensor& tensor : arguments | std::views::drop(1)) {
    if (tensor.device != DeviceKind::Cpu) continue;
    for (size_t offset = 0; offset < tensor.byte_count(); offset += kCacheLineBytes) {
      _mm_clflush(tensor.data.get() + offset);
    }
  }
  _mm_mfence();
}

double longest(double seconds, const runtime::RankContext& context) {
  Tensor value = host_tensor(DType::Float64, {});
  std::memcpy(value.data.get(), &seconds, sizeof seconds);
  value = context.world.all_reduce(context.device.to_device(value), collective::ReduceOp::Max);
  context.world.wait();
  std::memcpy(&seconds, context.device.to_host(value).data.get(), sizeof seconds);
  return seconds;
}

}  // namespace

output::Samples time_call(const std::function<void()>& call, const std::vector<Tensor>& arguments,
                          const Benchmark& benchmark, const runtime::RankContext& context) {
  call();
  const double least = benchmark.min_repeat_ms / 1000.0;
  output::Samples samples{.number = benchmark.number};
  while (std::ssize(samples.seconds) < benchmark.repeat) {
    if (benchmark.flush_cpu_cache) flush_cpu_cache(arguments);
    context.world.barrier();
    const double seconds = context.device.time([&] {
      for (int64_t count = 0; count < samples.number; ++count) call();
    });
    const auto number = static_cast<double>(samples.number);
    if (const double slowest = longest(seconds, context); slowest >= least) {
      samples.seconds.push_back(seconds / number);
    } else {
      // A sample too short for the clock says only that there is a long way to go.
      const double growth = std::max(least / std::max(slowest, 1e-6), kLeastGrowth);
      samples.number = static_cast<int64_t>(number * growth) + 1;
    }
  }
  return samples;
}

}  // namespace rankrun::worker::rank
