#include "operator/kube/work_queue.h"

#include <ctime>
#include <thread>

#include <gtest/gtest.h>

namespace rankrun::kube {
namespace {

using namespace std::chrono_literals;

TEST(WorkQueue, AKeyWaitsOnce) {
  WorkQueue queue;
  for (const char* key : {"a", "b", "a"}) queue.add(key);
  EXPECT_EQ(queue.take({}), "a");
  EXPECT_EQ(queue.take({}), "b");
  EXPECT_EQ(queue.depth(), 0);
}

TEST(WorkQueue, ATakenKeyJoinsTheBackWhenItIsDone) {
  WorkQueue queue;
  queue.add("a");
  queue.take({});
  queue.add("a");
  EXPECT_EQ(queue.depth(), 0);
  queue.add("b");
  queue.done("a");
  EXPECT_EQ(queue.take({}), "b");
  EXPECT_EQ(queue.take({}), "a");
}

TEST(WorkQueue, ATimerWakesAThreadThatWaitsForALaterOne) {
  WorkQueue queue;
  for (const char* key : {"late", "soon"}) {
    queue.add(key);
    queue.take({});
  }
  queue.done("late", 1h);
  const Clock::time_point start = Clock::now();
  const std::jthread waiter([&] {
    EXPECT_EQ(queue.take({}), "soon");
    EXPECT_GE(Clock::now() - start, 20ms);
  });
  queue.done("soon", 20ms);
}

TEST(WorkQueue, AddingOvertakesATimer) {
  WorkQueue queue;
  queue.add("a");
  queue.take({});
  queue.done("a", 1h);
  queue.add("a");
  EXPECT_EQ(queue.depth(), 1);
}

TEST(WorkQueue, AnIdleThreadSleepsUntilItIsStopped) {
  WorkQueue queue;
  const std::clock_t start = std::clock();
  const std::jthread waiter([&](const std::stop_token& stop) { EXPECT_FALSE(queue.take(stop)); });
  std::this_thread::sleep_for(500ms);
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 100) << "CPU time was spent";
}

TEST(Backoff, DoublesUpToItsLimit) {
  Backoff backoff(100ms, 300ms);
  for (const Delay base : {100ms, 200ms, 300ms, 300ms}) {
    const Delay delay = backoff.next();
    EXPECT_GE(delay, base);
    EXPECT_LE(delay, base * 5 / 4);
  }
  backoff.reset();
  EXPECT_LE(backoff.next(), 125ms);
}

}  // namespace
}  // namespace rankrun::kube
