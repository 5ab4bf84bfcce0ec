#include "worker/rendezvous/coordinator.h"

#include <gtest/gtest.h>

#include "worker/rendezvous/ticker.h"

namespace rankrun {
namespace {

using Messages = std::vector<Message>;

// Two pods that have joined.
class CoordinatorTest : public testing::Test, public Coordinator::Effects {
 protected:
  CoordinatorTest() {
    coordinator.on_join({.pod_index = 0, .pod_name = "pod-0", .node = "a"});
    coordinator.on_join({.pod_index = 1, .pod_name = "pod-1", .node = "b"});
  }

  void send(int pod_index, const Message& message) override { sent[pod_index].push_back(message); }
  void broadcast(const Message& message) override {
    for (Messages& messages : sent) messages.push_back(message);
  }
  void tell_operator(Progress progress) override { told.push_back(std::move(progress)); }
  void wait_for_cause(int /*crew*/, std::chrono::milliseconds /*time*/) override { ++waits; }

  void all_arrive(Barrier barrier, const std::string& from_rank_0 = "") {
    coordinator.on_message(1, arrive_message(barrier, {"from 2"}));
    coordinator.on_message(0, arrive_message(barrier, {from_rank_0, "from 1"}));
  }

  void rank_fails(int rank, Reason reason) {
    coordinator.on_message(rank, {Kind::Fail, {encode(Failure{.reason = reason, .rank = rank})}});
  }

  std::vector<Messages> sent{2};
  std::vector<Progress> told;
  int waits = 0;
  const Spec spec{.ranks = 3, .ranks_per_pod = 2};
  Coordinator coordinator{spec, *this};
};

TEST_F(CoordinatorTest, ABarrierDeliversEachNewEntryOnce) {
  coordinator.on_message(1, {Kind::Put, {"key", "value"}});
  coordinator.on_message(1, arrive_message(Barrier::Plain, {""}));
  EXPECT_TRUE(sent[0].empty());
  coordinator.on_message(0, arrive_message(Barrier::Plain, {""}));
  all_arrive(Barrier::Plain);
  const Messages expected = {{Kind::Put, {"key", "value"}}, {Kind::Release}, {Kind::Release}};
  EXPECT_EQ(sent, std::vector(2, expected));
}

TEST_F(CoordinatorTest, OnlyPodZeroGetsContributionsInRankOrder) {
  all_arrive(Barrier::Gather, "from 0");
  EXPECT_EQ(sent[0], (Messages{{Kind::Release, {"from 0", "from 1", "from 2"}}}));
  EXPECT_EQ(sent[1], (Messages{{Kind::Release}}));
}

TEST_F(CoordinatorTest, ComputingDoesNotWaitForTheOperator) {
  all_arrive(Barrier::Met);
  EXPECT_EQ(told.at(0).milestone, Milestone::Met);
  EXPECT_EQ(sent[1], (Messages{{Kind::Release}}));
}

TEST_F(CoordinatorTest, PublishingWaitsForTheGrant) {
  all_arrive(Barrier::Commit);
  EXPECT_EQ(told.at(0).milestone, Milestone::Staged);
  EXPECT_TRUE(sent[1].empty());
  coordinator.on_verdict(Milestone::Staged, Verdict::Proceed);
  EXPECT_EQ(sent[1], (Messages{{Kind::Release}}));
}

TEST_F(CoordinatorTest, ARefusedGrantEndsTheAttempt) {
  all_arrive(Barrier::Commit);
  coordinator.on_verdict(Milestone::Staged, Verdict::Stop);
  EXPECT_EQ(sent[1], (Messages{{Kind::Fail}}));
  EXPECT_TRUE(coordinator.finished());
}

TEST_F(CoordinatorTest, AGrantThatComesAfterAFailureReleasesNobody) {
  all_arrive(Barrier::Commit);
  rank_fails(1, Reason::Signal);
  coordinator.on_verdict(Milestone::Staged, Verdict::Proceed);
  ASSERT_EQ(sent[0].size(), 1);
  EXPECT_EQ(sent[0][0].kind, Kind::Fail);
}

TEST_F(CoordinatorTest, APodLostAfterPublishingDoesNotUndoSuccess) {
  all_arrive(Barrier::Done, encode(Summary{{{"call", 2.5}}, "/out/report.json"}));
  coordinator.on_lost(1, "gone");
  ASSERT_EQ(told.size(), 1);
  EXPECT_EQ(told[0].report, "/out/report.json");
  EXPECT_EQ(told[0].timings.at("call"), 2.5);
  EXPECT_FALSE(coordinator.finished());
  coordinator.on_verdict(Milestone::Succeeded, Verdict::Proceed);
  EXPECT_EQ(sent[0], (Messages{{Kind::Succeed}}));
  EXPECT_TRUE(coordinator.finished());
}

TEST_F(CoordinatorTest, BlamesTheCauseAndNotTheEchoThatCameFirst) {
  rank_fails(0, Reason::CollectiveError);
  rank_fails(1, Reason::Signal);
  coordinator.on_no_cause();
  ASSERT_EQ(told.size(), 1);
  EXPECT_EQ(told[0].failure->rank, 1);
}

TEST_F(CoordinatorTest, ACollectiveErrorWithNoOtherCauseStands) {
  rank_fails(1, Reason::CollectiveError);
  rank_fails(0, Reason::CollectiveError);
  EXPECT_EQ(waits, 1);
  coordinator.on_no_cause();
  EXPECT_EQ(told.at(0).failure->rank, 1);
}

TEST_F(CoordinatorTest, NoBarrierOpensWhileAFailureWaitsForItsCause) {
  rank_fails(1, Reason::CollectiveError);
  all_arrive(Barrier::Commit);
  ASSERT_EQ(told.size(), 1);
  EXPECT_EQ(told[0].milestone, Milestone::Failed);
}

TEST_F(CoordinatorTest, ALostPodIsNamedAndNoRankIsGuessed) {
  coordinator.on_lost(1, "gone");
  const Failure& failure = told.at(0).failure.value();
  EXPECT_EQ(failure.reason, Reason::PodLost);
  EXPECT_EQ(failure.pod, "pod-1");
  EXPECT_EQ(failure.node, "b");
  EXPECT_EQ(failure.rank, std::nullopt);
}

TEST_F(CoordinatorTest, AFunctionsErrorMayBeTheEchoOfACrash) {
  rank_fails(0, Reason::FunctionError);
  rank_fails(1, Reason::Signal);
  EXPECT_EQ(told.at(0).failure->rank, 1);
}

TEST_F(CoordinatorTest, APodThatIsToldToStopExplainsWhatFollows) {
  coordinator.on_message(1, {Kind::Leaving, {encode(Failure{.reason = Reason::PodLost})}});
  EXPECT_TRUE(told.empty());
  rank_fails(0, Reason::CollectiveError);
  EXPECT_EQ(told.at(0).failure->reason, Reason::PodLost);
  EXPECT_EQ(told[0].absent_pods, std::vector{1});
}

TEST_F(CoordinatorTest, OnlyThePodWithoutAHeartbeatIsLost) {
  all_arrive(Barrier::Met);
  for (int tick = 0; tick < kSilentTicks; ++tick) {
    EXPECT_EQ(told.size(), 1);
    coordinator.on_message(0, {Kind::Beat});
    coordinator.on_tick(true);
  }
  EXPECT_EQ(told.at(1).failure->pod, "pod-1");
}

TEST_F(CoordinatorTest, AnAttemptThatIsGivenUpBeforeItsRanksMeetEnds) {
  coordinator.on_tick(true);
  coordinator.on_tick(true);
  ASSERT_EQ(told.size(), 1);
  coordinator.on_verdict(told[0].milestone, Verdict::Stop);
  EXPECT_EQ(sent[1].back(), Message{Kind::Fail});
}

TEST_F(CoordinatorTest, ALongWaitIsToldOnceAndSoIsItsEnd) {
  all_arrive(Barrier::Met);
  const auto report = [&](int rank, std::vector<Tally> tallies) {
    coordinator.on_message(rank / 2, standing_message({rank, {}, std::move(tallies)}));
  };
  const Tally entered{.members = {0, 2}, .count = 1, .is_pending = true};
  report(0, {entered});
  for (int tick = 0; tick < kLongWaitSeconds + 10; ++tick) {
    EXPECT_EQ(told.size(), tick <= kLongWaitSeconds + 1 ? 1 : 2);
    report(2, {});
    coordinator.on_tick(false);
  }
  EXPECT_EQ(told.at(1).failure->pod, "pod-1");
  report(2, {entered});
  coordinator.on_tick(false);
  EXPECT_EQ(told.at(2).milestone, Milestone::Stalled);
  EXPECT_FALSE(told[2].failure);
}

TEST_F(CoordinatorTest, NothingIsCommittedAfterCallsThatDiffer) {
  coordinator.on_message(0, standing_message({0, {}, {{.members = {0, 2}, .count = 1}}}));
  all_arrive(Barrier::Gather);
  EXPECT_EQ(told.at(0).failure->reason, Reason::CollectiveMismatch);
  EXPECT_EQ(sent[0].at(0).kind, Kind::Fail);
}

TEST_F(CoordinatorTest, RefusesWhatBreaksTheProtocol) {
  EXPECT_THROW(coordinator.on_join({.pod_index = 1}), Error);
  EXPECT_THROW(coordinator.on_message(0, {Kind::Put, {"key"}}), Error);
  coordinator.on_message(0, arrive_message(Barrier::Plain, {""}));
  EXPECT_THROW(coordinator.on_message(0, arrive_message(Barrier::Plain, {""})), Error);
  EXPECT_THROW(coordinator.on_message(1, arrive_message(Barrier::Commit, {""})), Error);
}

}  // namespace
}  // namespace rankrun
