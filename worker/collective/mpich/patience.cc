#include "worker/collective/mpich/patience.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "worker/collective/mpich/check.h"

namespace rankrun {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// A gap of this many empty polls means that MPICH moved data, or that this is another wait. The
// shortest gap so far stands for an empty poll, whose cost depends on the CPU and the network.
constexpr int kWork = 5;
constexpr auto kSpin = 20us;

std::atomic<bool> stopped = false;

int on_poll(MPIX_Async_thing /*thing*/) {
  thread_local Clock::time_point last_poll;
  thread_local Clock::time_point idle_since;
  thread_local Clock::duration empty_poll = 1ms;
  if (stopped) return MPIX_ASYNC_DONE;
  const Clock::time_point now = Clock::now();
  empty_poll = std::min(empty_poll, now - last_poll);
  if (now - last_poll > std::max<Clock::duration>(kWork * empty_poll, 3us)) idle_since = now;
  last_poll = now;
  if (now - idle_since > kSpin) std::this_thread::sleep_for(1us);
  return MPIX_ASYNC_NOPROGRESS;
}

}  // namespace

void start_patience() {
  check_mpi(MPIX_Async_start(on_poll, nullptr, MPIX_STREAM_NULL), "start-up");
}

void stop_patience() { stopped = true; }

}  // namespace rankrun
