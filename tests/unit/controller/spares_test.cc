#include "operator/controller/spares.h"

#include "tests/unit/controller/plan_fixture.h"

namespace rankrun::controller {
namespace {

class SparesTest : public PlanTest {
 protected:
  SparesTest() {
    spec_.spares = 1;
    spec_.backoff_limit = 9;
    run();
    EXPECT_EQ(pass().create_spares, std::vector{3});
    pods_.push_back({.name = "spare", .node = "other", .address = "there", .index = 3});
  }
};

TEST_F(SparesTest, OneTakesALostPodsPlaceAndIsLostInTurn) {
  fail_pod(1, {Reason::PodLost});
  const Plan plan = pass();
  EXPECT_EQ(std::tuple(plan.create.size(), plan.knock, plan.remove.size()),
            std::tuple(0, std::vector<std::string>{"there"}, 1));
  EXPECT_EQ(pod_behind(status_, 1), 3);
  EXPECT_TRUE(status_.scheduled_time);
  policy::meet(status_, now_);
  EXPECT_EQ(pass().create_spares, std::vector{4});

  fail_pod(3, {Reason::PodLost});
  pass();
  now_ = status_.restart_time.value();
  EXPECT_EQ(pass().create, std::vector{1});
  EXPECT_EQ(removed(), (std::vector<std::string>{"1", "spare"}));
}

TEST_F(SparesTest, OneThatStartsLateOvertakesAReplacementWithNoNode) {
  pods_[3].obstacle = Obstacle::Starting;
  fail_pod(0, {Reason::PodLost});
  EXPECT_EQ(pass().create, std::vector{0});
  pods_[0] = {.name = "new", .generation = 1, .obstacle = Obstacle::Unschedulable};
  pods_[3].obstacle = Obstacle::None;
  EXPECT_EQ(removed(), std::vector<std::string>{"new"});
  EXPECT_EQ(pod_behind(status_, 0), 3);
}

TEST_F(SparesTest, OneThatFailsCostsNoAttemptAndIsMadeAgainAfterAPause) {
  notes_.spares_tried = now_;
  fail_pod(3, {Reason::PodLost});
  EXPECT_TRUE(pass().create_spares.empty());
  now_ += kSparePause;
  EXPECT_EQ(pass().create_spares, std::vector{4});
  EXPECT_EQ(removed(), std::vector<std::string>{"spare"});
  EXPECT_EQ(status_.attempt, 1);
}

TEST_F(PlanTest, PodsThatGoTogetherCountOnceAgainstTheirNode) {
  spec_.backoff_limit = 9;
  run();
  for (const int index : {0, 1}) {
    fail_pod(index, {Reason::PodLost});
    pass();
  }
  EXPECT_TRUE(avoided_nodes(status_).empty());
  policy::meet(status_, now_);
  fail_pod(2, {Reason::PodLost});
  pass();
  EXPECT_EQ(avoided_nodes(status_), std::set<std::string>{"node"});
}

TEST_F(PlanTest, NewPodsWaitWhileTheOldMayStoreACheckpoint) {
  spec_.checkpoint.emplace();
  run();
  for (const bool is_suspended : {true, false}) {
    spec_.suspend = is_suspended;
    pass();
  }
  for (int index = 0; index < 3; ++index) {
    pods_[index].deleting = true;
    pods_[index].grace_end = now_ + std::chrono::seconds(30);
    pods_.push_back({.node = "node", .generation = 1, .index = index});
  }
  EXPECT_EQ(pass().wake, pods_[0].grace_end);
  EXPECT_FALSE(status_.scheduled_time);
  pods_.erase(pods_.begin(), pods_.begin() + 3);
  pass();
  EXPECT_TRUE(status_.scheduled_time);
}

}  // namespace
}  // namespace rankrun::controller
