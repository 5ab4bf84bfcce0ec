#include "operator/controller/plan.h"

#include <gmock/gmock.h>

#include "common/policy/lifecycle.h"
#include "common/policy/restarts.h"
#include "operator/controller/cluster.h"
#include "operator/controller/diagnosis.h"
#include "tests/unit/controller/plan_fixture.h"

namespace rankrun::controller {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(PlanTest, CreatesOnlyTheMissingPods) {
  EXPECT_THAT(pass().create, ElementsAre(0, 1, 2));
  EXPECT_EQ(ready().reason, "CreatingPods");
  pods_ = {{.index = 1}, {.index = 99}};
  EXPECT_THAT(pass().create, ElementsAre(0, 2));
}

TEST_F(PlanTest, ASettledJobNeedsNothing) {
  run();
  const Status before = status_;
  now_ += 24h;
  const Plan plan = pass();
  EXPECT_EQ(plan.status, before);
  EXPECT_TRUE(plan.create.empty() && plan.remove.empty() && !plan.look_up && !plan.wake);
}

TEST_F(PlanTest, AJobThatIsBeingDeletedGetsNoPods) {
  record_.deleting = true;
  EXPECT_THAT(pass().create, IsEmpty());
}

TEST_F(PlanTest, APodMissingFromTheCacheIsLookedUpAndNeverMadeAgain) {
  run();
  pods_.pop_back();
  const Plan plan = pass();
  EXPECT_EQ(plan.look_up, 2);
  EXPECT_THAT(plan.create, IsEmpty());
  EXPECT_EQ(status_.phase, Phase::Running);

  notes_.lost = std::make_shared<PodRecord>(PodRecord{.index = 2, .deleting = true});
  EXPECT_EQ(pass().status.failure->reason, Reason::PodLost);
}

TEST_F(PlanTest, ThePodsOfAnotherReleaseAreAllReplacedUncounted) {
  run();
  status_.commit_granted = true;
  pods_[0].is_foreign = true;
  fail_pod(1, {Reason::PodLost, "it could not reach the operator"});
  const Plan plan = pass();
  EXPECT_THAT(plan.create, ElementsAre(0, 1, 2));
  EXPECT_EQ(plan.remove.size(), 3);
  EXPECT_EQ(status_.phase, Phase::Restarting);
  EXPECT_EQ(status_.failure->reason, Reason::Disruption);
  EXPECT_EQ(status_.failures, 0);
  EXPECT_FALSE(status_.commit_granted);
  EXPECT_EQ(pass().status.attempt, 2);  // While the old pods linger.
}

TEST_F(PlanTest, AnotherReleaseThatMayBePublishingOverHttpIsNotRunAgain) {
  spec_.outputs = {"https://host/{rank}.npy"};
  run();
  status_.commit_granted = true;
  pods_[0].is_foreign = true;
  EXPECT_THAT(pass().create, IsEmpty());
  EXPECT_EQ(status_.phase, Phase::Failed);
}

TEST_F(PlanTest, ARefusalIsWaitedOutUnlessItIsPermanent) {
  notes_.refusal = Refusal{.message = "exceeded quota: few", .retry_at = now_ + 5s};
  const Plan plan = pass();
  EXPECT_THAT(plan.create, IsEmpty());
  EXPECT_EQ(plan.wake, now_ + 5s);
  EXPECT_EQ(ready().reason, "QuotaExceeded");
  now_ += 5s;
  EXPECT_EQ(pass().create.size(), 3);
  notes_.refusal->permanent = true;
  EXPECT_EQ(pass().status.failure->reason, Reason::InvalidSpec);
}

TEST_F(PlanTest, TheStartDeadlineWaitsForTheLastNodeAndNamesTheObstacle) {
  make_pods();
  pods_[2].node = "";
  now_ += 24h;
  EXPECT_FALSE(pass().wake);
  pods_[2] = {.node = "node", .index = 2, .obstacle = Obstacle::ImagePull};
  EXPECT_EQ(pass().wake, now_ + 1800s);
  now_ += 1800s;
  const Plan plan = pass();
  EXPECT_EQ(plan.remove.size(), 1);  // The others keep their logs.
  EXPECT_EQ(plan.stop.size(), 2);
  EXPECT_EQ(status_.failure->reason, Reason::StartDeadline);
  EXPECT_THAT(status_.failure->message, testing::HasSubstr("ImagePull"));
}

TEST_F(PlanTest, WhatAJobWaitsForIsWrittenSparingly) {
  make_pods();
  pods_[2] = {.index = 2, .obstacle = Obstacle::Unschedulable, .obstacle_message = "no cpu"};
  notes_.status_written = now_;
  const Status before = status_;
  EXPECT_EQ(pass().wake, now_ + kQuietTime);
  EXPECT_EQ(status_, before);

  now_ += kQuietTime;
  pass();
  const Status stuck = status_;
  EXPECT_THAT(announcements(before, stuck),
              ElementsAre(kube::Event{true, "Unschedulable", "no cpu"}));
  pods_[0] = {.obstacle = Obstacle::Unschedulable, .obstacle_message = "no memory"};
  EXPECT_EQ(pass().status, stuck);
}

TEST_F(PlanTest, ACauseIsPreferredToItsEchoes) {
  run();
  fail_pod(0, {.reason = Reason::CollectiveError, .pod = "0"});
  fail_pod(1, {.reason = Reason::PodLost, .pod = "2"});
  fail_pod(2, {.reason = Reason::OutOfMemory, .pod = "2"});
  EXPECT_EQ(pass().status.failure, (Failure{.reason = Reason::OutOfMemory, .rank = 4, .pod = "2"}));
}

TEST_F(PlanTest, TheRankIsNotGuessedInAPodOfSeveral) {
  run();
  fail_pod(1, {.reason = Reason::OutOfMemory, .pod = "1"});
  EXPECT_EQ(pass().status.failure->rank, std::nullopt);
}

TEST_F(PlanTest, AllButPodZeroMayLeaveAfterTheCommitGrant) {
  run();
  status_.commit_granted = true;
  pods_[1].exited_well = true;
  EXPECT_EQ(pass().status.phase, Phase::Running);
  pods_[0].exited_well = true;
  EXPECT_EQ(pass().status.failure->pod, "0");
}

TEST_F(PlanTest, PodsThatLingerAfterTheEndAreRemovedAndThenTheJob) {
  spec_.ttl_seconds_after_finished = 300;
  run();
  fail_pod(0, {.reason = Reason::BadInput});
  pods_[1].obstacle = Obstacle::ImagePull;
  EXPECT_THAT(removed(), ElementsAre("1"));
  pods_[1].deleting = true;
  EXPECT_EQ(pass().wake, now_ + kExitGrace);
  now_ += kExitGrace;
  EXPECT_THAT(removed(), ElementsAre("2"));
  EXPECT_FALSE(pass().remove_job);
  now_ += 300s - kExitGrace;
  EXPECT_TRUE(pass().remove_job);
}

TEST_F(PlanTest, AResumedJobDoesNotWaitForItsOldPods) {
  run();
  spec_.suspend = true;
  EXPECT_EQ(removed().size(), 3);
  for (PodRecord& pod : pods_) pod.deleting = true;
  spec_.suspend = false;
  const Plan plan = pass();
  EXPECT_THAT(plan.create, ElementsAre(0, 1, 2));
  EXPECT_THAT(plan.remove, IsEmpty());
  EXPECT_EQ(status_.pod_generation, 1);
}

TEST_F(PlanTest, PodsThatGoTogetherAreReplacedAloneAndCountOnce) {
  spec_.backoff_limit = 1;
  run();
  fail_pod(0, {.reason = Reason::OutOfMemory});
  EXPECT_THAT(pass().create, ElementsAre(0));
  pods_[1].deleting = true;
  const Plan plan = pass();
  EXPECT_THAT(plan.create, ElementsAre(0, 1));
  EXPECT_EQ(status_.replaced_pods, (std::map<int, int>{{0, 1}, {1, 2}}));
  EXPECT_EQ(status_.failure->reason, Reason::OutOfMemory);
  EXPECT_THAT(removed(), ElementsAre("0"));

  // A replacement that fails before it meets anybody is a new failure.
  pods_.push_back({.name = "again", .generation = 1, .finished = true});
  EXPECT_EQ(pass().status.phase, Phase::Failed);
}

TEST_F(PlanTest, ANodeThatOnlyKubernetesMissesGoesOnComputing) {
  run();
  pods_[1].node_lost = true;
  EXPECT_EQ(pass().status.phase, Phase::Running);
  policy::miss_pod(status_, 1, {.reason = Reason::PodLost}, now_);
  EXPECT_THAT(pass().create, ElementsAre(1));
  EXPECT_EQ(status_.failure->reason, Reason::Disruption);
  EXPECT_EQ(status_.failures, 0);
}

TEST_F(PlanTest, ASilentPodOnAHealthyNodeIsGivenUpInTheEnd) {
  spec_.backoff_limit = 1;
  spec_.start_deadline_seconds = 1;
  run();
  policy::miss_pod(status_, 2, {.reason = Reason::PodLost}, now_);
  EXPECT_EQ(pass().wake, now_ + kLongestSilence);
  now_ += kLongestSilence;
  EXPECT_THAT(removed(), ElementsAre("2"));
  EXPECT_EQ(status_.failures, 1);
}

TEST_F(PlanTest, AStaleJobSparesPodsOfALaterGeneration) {
  spec_.suspend = true;
  pods_ = {{.generation = 1}};
  EXPECT_THAT(removed(), IsEmpty());
}

}  // namespace
}  // namespace rankrun::controller
