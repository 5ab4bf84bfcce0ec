#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "worker/collective/mpich/session.h"

namespace rankrun::worker::collective {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// The clock costs as much as a poll, so it is read only once in a round of them.
constexpr int kPollsInRound = 4;

// A round as long as this many empty ones means that MPICH moved data, or that this is another
// wait. The shortest so far stands for an empty one, whose cost depends on the CPU and the network.
constexpr int kWork = 3;

// An idle wait spins, then yields, and at last sleeps, which alone helps a rank in another pod. The
// shortest sleep takes about 60 µs, so a rank that slept any sooner would do so for each sleep of
// its peer's, and the two would never stop.
constexpr auto kSpin = 5us;
constexpr auto kYield = 200us;

std::atomic<bool> stopped = false;

void end_round() {
  thread_local Clock::time_point last_round;
  thread_local Clock::time_point idle_since;
  thread_local Clock::duration empty_round = 1ms;
  const Clock::time_point now = Clock::now();
  empty_round = std::min(empty_round, now - last_round);
  if (now - last_round > std::max<Clock::duration>(kWork * empty_round, 3us)) idle_since = now;
  last_round = now;
  if (now - idle_since < kSpin) return;
  now - idle_since < kYield ? std::this_thread::yield() : std::this_thread::sleep_for(1us);
  last_round = Clock::now();
}

int on_poll(MPIX_Async_thing /*thing*/) {
  static unsigned polls = 0;  // MPICH holds a lock.
  if (stopped) return MPIX_ASYNC_DONE;
  if (++polls % kPollsInRound == 0) end_round();
  return MPIX_ASYNC_NOPROGRESS;
}

}  // namespace

void start_patience() {
  check_mpi(MPIX_Async_start(on_poll, nullptr, MPIX_STREAM_NULL), "start-up");
}

void stop_patience() { stopped = true; }

}  // namespace rankrun::worker::collective
