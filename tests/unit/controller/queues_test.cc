#include <gmock/gmock.h>

#include "common/policy/deadlines.h"
#include "common/policy/restarts.h"
#include "tests/unit/controller/plan_fixture.h"

namespace rankrun::controller {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class PlacementTest : public PlanTest {
 protected:
  void place_two_of_three() {
    placement_timeout_ = 600s;
    make_pods();
    pods_[2].node = "";
    pods_[2].obstacle = Obstacle::Unschedulable;
  }
};

TEST_F(PlacementTest, APartlyPlacedJobGivesItsPodsBackForFreeAndReturnsLater) {
  place_two_of_three();
  EXPECT_EQ(pass().wake, now_ + 600s);
  now_ += 599s;
  EXPECT_THAT(removed(), IsEmpty());
  now_ += 1s;
  EXPECT_THAT(removed(), ElementsAre("0", "1", "2"));
  EXPECT_EQ(ready().reason, "PartlyPlaced");
  EXPECT_EQ(status_.failures, 0);

  pods_.clear();
  now_ += 29s;
  EXPECT_THAT(pass().create, IsEmpty());
  now_ += 31s;
  EXPECT_THAT(pass().create, ElementsAre(0, 1, 2));
}

TEST_F(PlacementTest, AJobThatHoldsNoNodeWaits) {
  place_two_of_three();
  pods_[0].node = pods_[1].node = "";
  pass();
  now_ += 24h;
  EXPECT_THAT(removed(), IsEmpty());
}

TEST_F(PlacementTest, AGangSchedulerIsTrustedUnlessTheJobSetsATime) {
  spec_.scheduling.scheduler = GangScheduler::Volcano;
  place_two_of_three();
  pass();
  now_ += 24h;
  EXPECT_THAT(removed(), IsEmpty());
  spec_.scheduling.placement_timeout_seconds = 5;
  pass();
  now_ += 5s;
  EXPECT_EQ(removed().size(), 3);
}

TEST_F(PlacementTest, AReplacementForABadGpuThatFindsNoPlaceFailsTheJobWithThatCause) {
  placement_timeout_ = 600s;
  spec_ = {.ranks = 3, .backoff_limit = 3};
  spec_.scheduling.scheduler = GangScheduler::Volcano;
  run();
  policy::leave_gpus(status_, spec_, {{0, "a"}, {1, "a"}, {2, "b"}}, true,
                     {Reason::DeviceError, "it burns"}, now_);
  EXPECT_THAT(pass().create, ElementsAre(0, 1, 2));
  EXPECT_THAT(status_.bad_nodes, ElementsAre("a", "b"));
  for (PodRecord& pod : pods_) {
    pod = {.generation = 1, .index = pod.index, .obstacle = Obstacle::Unschedulable};
  }
  pass();
  now_ += 599s;
  EXPECT_THAT(removed(), IsEmpty());
  now_ += 1s;
  EXPECT_EQ(removed().size(), 3);
  EXPECT_EQ(status_.phase, Phase::Failed);
  EXPECT_EQ(status_.failure->reason, Reason::DeviceError);
  EXPECT_EQ(status_.failure->message,
            "it burns\nFor 600 s no other node has taken the pod. No node fits a pod.");
}

TEST_F(PlacementTest, SuspensionForgivesBadNodes) {
  run();
  policy::avoid_nodes(status_, {{0, "a"}});
  spec_.suspend = true;
  pass();
  EXPECT_THAT(status_.bad_nodes, IsEmpty());
}

TEST(Placement, JobsThatBlockedEachOtherReturnApart) {
  std::set<std::chrono::milliseconds> absences;
  for (const char* uid : {"a", "b"}) {
    for (const int attempt : {2, 3}) absences.insert(policy::absence(uid, attempt, 10s));
  }
  EXPECT_EQ(absences.size(), 4);
  EXPECT_GE(*absences.begin(), 5s);
  EXPECT_LE(*absences.rbegin(), 10s);
}

// A running job whose pods Kueue holds.
class KueueTest : public PlanTest {
 protected:
  void SetUp() override {
    record_.kueue_labels = {{kueue::kQueueLabel, "team"}};
    spec_.backoff_limit = 3;
    run();
    group_ = pass().group;
    for (PodRecord& pod : pods_) {
      pod.group = group_;
      pod.held = true;
    }
  }

  void evict_last_pod() {
    pods_[2].deleting = true;
    pods_[2].grace_end = now_ + 30s;
    pods_[2].failure = std::make_shared<Failure>(Failure{Reason::Disruption, "evicted"});
  }

  std::string group_;
};

TEST_F(KueueTest, AReplacementWaitsUntilThePodHasStoppedAndStaysInItsGroup) {
  evict_last_pod();
  pass();
  now_ += 20s;
  EXPECT_THAT(pass().create, IsEmpty());
  pods_[2].end = PodEnd::Failed;
  const Plan plan = pass();
  EXPECT_THAT(plan.create, ElementsAre(2));
  EXPECT_EQ(plan.group, group_);
  EXPECT_THAT(plan.release.workloads, IsEmpty());
}

TEST_F(KueueTest, APodThatNeverStopsCostsTheGroupAndNotTheJob) {
  evict_last_pod();
  pass();
  now_ += 30s + kueue::kStopSlack;
  const Plan plan = pass();
  EXPECT_NE(plan.group, group_);
  EXPECT_THAT(plan.release.workloads, ElementsAre(group_));
  EXPECT_THAT(plan.create, ElementsAre(0, 1, 2));
  EXPECT_EQ(status_.failures, 0);
}

TEST_F(KueueTest, AFailedJobClosesItsGroupOnceAndKeepsItsPods) {
  spec_.backoff_limit = 0;
  fail_pod(1, {Reason::Signal, "crashed"});
  pods_[1].end = PodEnd::Failed;
  const Plan plan = pass();
  ASSERT_EQ(status_.phase, Phase::Failed);
  ASSERT_NE(plan.release.last, nullptr);
  EXPECT_THAT(plan.release.workloads, IsEmpty());
  pods_[plan.release.last->index].is_last = true;
  EXPECT_EQ(pass().release.last, nullptr);
}

TEST_F(KueueTest, AJobThatLeavesANodeGetsANewGroup) {
  policy::leave_gpus(status_, spec_, {{1, "node"}}, false, {Reason::DeviceError}, now_);
  const Plan plan = pass();
  EXPECT_NE(plan.group, pods_[0].group);
  EXPECT_THAT(plan.create, ElementsAre(0, 1, 2));
  EXPECT_EQ(status_.failures, 1);
}

}  // namespace
}  // namespace rankrun::controller
