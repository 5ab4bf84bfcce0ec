#include "tests/unit/controller/simulation.h"

#include <gtest/gtest.h>

namespace rankrun::controller {
namespace {

TEST(Simulation, EveryJobEndsAndKeepsItsPromises) {
  std::map<Phase, int> endings;
  int restarted = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    Simulation world(seed);
    ASSERT_NO_THROW(world.run()) << "seed " << seed;
    const Status& status = world.status();
    ASSERT_TRUE(status.phase == Phase::Succeeded || status.failures > world.spec.backoff_limit)
        << "seed " << seed << ": " << describe(*status.failure);
    ++endings[status.phase];
    restarted += status.attempt > 1 ? 1 : 0;
  }
  // The faults do strike.
  EXPECT_GT(endings[Phase::Failed], 100);
  EXPECT_GT(restarted, 500);
}

}  // namespace
}  // namespace rankrun::controller
