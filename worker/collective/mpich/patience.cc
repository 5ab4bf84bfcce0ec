#include "worker/collective/mpich/patience.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "worker/collective/mpich/check.h"

namespace rankrun {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// A longer gap between two polls means that MPICH moved data, or that this is another wait.
constexpr auto kWork = 3us;
constexpr auto kSpin = 20us;

std::atomic<bool> stopped = false;

int on_poll(MPIX_Async_thing /*thing*/) {
  thread_local Clock::time_point last_poll;
  thread_local Clock::time_point idle_since;
  if (stopped) return MPIX_ASYNC_DONE;
  const Clock::time_point now = Clock::now();
  if (now - last_poll > kWork) idle_since = now;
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
