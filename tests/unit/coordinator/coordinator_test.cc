#include <gtest/gtest.h>

#include "worker/coordinator/coordinator.h"
#include "worker/coordinator/hangs.h"

namespace rankrun::worker::coordinator {
namespace {

// Messages are compared as their bytes.
using Messages = std::vector<std::string>;

std::string bytes_of(const ToPod& message) { return encode(message); }
std::string to_group(GroupOrder order) { return bytes_of(ToGroup{0, std::move(order)}); }
bool ends_badly(const std::string& bytes) {
  return !std::get<End>(decode<ToPod>(bytes)).is_published;
}

// Two pods that have joined.
class CoordinatorTest : public testing::Test, public Effects {
 protected:
  CoordinatorTest() {
    coordinator.on_join({.pod_index = 0, .pod_name = "pod-0", .node = "a"});
    coordinator.on_join({.pod_index = 1, .pod_name = "pod-1", .node = "b"});
  }

  void send(PodRange pods, const ToPod& message) override {
    for (Messages& each : std::span(sent).subspan(pods.first, pods.count))
      each.push_back(encode(message));
  }
  void tell_operator(Progress progress) override { told.push_back(std::move(progress)); }
  void wait_for_cause(int /*group*/, std::chrono::milliseconds /*time*/) override { ++waits; }

  void tell(int pod_index, GroupNews news) {
    coordinator.on_message(pod_index, FromGroup{0, std::move(news)});
  }

  void all_arrive(Barrier barrier, std::optional<Summary> summary = {}) {
    tell(1, Arrive{barrier, {"from 2"}});
    tell(0, Arrive{barrier, {"from 0", "from 1"}, {}, std::move(summary)});
  }

  void rank_fails(int rank, Reason reason) { tell(rank, Failed{{.reason = reason, .rank = rank}}); }

  std::vector<Messages> sent{2};
  std::vector<Progress> told;
  int waits = 0;
  Coordinator coordinator{rules_of({.ranks = 3, .ranks_per_pod = 2}), *this};
};

TEST_F(CoordinatorTest, ABarrierDeliversEachNewEntryOnce) {
  tell(1, Put{"key", "value"});
  tell(1, Arrive{Barrier::Plain});
  EXPECT_TRUE(sent[0].empty());
  tell(0, Arrive{Barrier::Plain});
  all_arrive(Barrier::Plain);
  const Messages expected = {to_group(Entries{encode(std::vector<Put>{{"key", "value"}})}),
                             to_group(Release{}), to_group(Release{})};
  EXPECT_EQ(sent, std::vector(2, expected));
}

TEST_F(CoordinatorTest, OnlyPodZeroGetsContributionsInRankOrder) {
  all_arrive(Barrier::Gather);
  EXPECT_EQ(sent[0], (Messages{to_group(Release{{"from 0", "from 1", "from 2"}})}));
  EXPECT_EQ(sent[1], (Messages{to_group(Release{})}));
}

TEST_F(CoordinatorTest, ComputingDoesNotWaitForTheOperator) {
  all_arrive(Barrier::Met);
  EXPECT_EQ(told.at(0).milestone, Milestone::Met);
  EXPECT_EQ(sent[1], (Messages{to_group(Release{})}));
}

TEST_F(CoordinatorTest, PublishingWaitsForTheGrant) {
  all_arrive(Barrier::Commit);
  EXPECT_EQ(told.at(0).milestone, Milestone::Staged);
  EXPECT_TRUE(sent[1].empty());
  coordinator.on_verdict(Milestone::Staged, Verdict::Proceed);
  EXPECT_EQ(sent[1], (Messages{to_group(Release{})}));
}

TEST_F(CoordinatorTest, ARefusedGrantEndsTheAttempt) {
  all_arrive(Barrier::Commit);
  coordinator.on_verdict(Milestone::Staged, Verdict::Stop);
  EXPECT_EQ(sent[1], (Messages{bytes_of(End{})}));
  EXPECT_TRUE(coordinator.finished());
}

TEST_F(CoordinatorTest, AGrantThatComesAfterAFailureReleasesNobody) {
  all_arrive(Barrier::Commit);
  rank_fails(1, Reason::Signal);
  coordinator.on_verdict(Milestone::Staged, Verdict::Proceed);
  ASSERT_EQ(sent[0].size(), 1);
  EXPECT_TRUE(ends_badly(sent[0][0]));
}

TEST_F(CoordinatorTest, APodLostAfterPublishingDoesNotUndoSuccess) {
  all_arrive(Barrier::Done, Summary{{{"call", 2.5}}, "/out/report.json"});
  coordinator.on_lost(1, "gone");
  ASSERT_EQ(told.size(), 1);
  EXPECT_EQ(told[0].report, "/out/report.json");
  EXPECT_EQ(told[0].timings.at("call"), 2.5);
  EXPECT_FALSE(coordinator.finished());
  coordinator.on_verdict(Milestone::Succeeded, Verdict::Proceed);
  EXPECT_EQ(sent[0], (Messages{bytes_of(End{.is_published = true})}));
  EXPECT_TRUE(coordinator.finished());
}

TEST_F(CoordinatorTest, BlamesTheCauseAndNotTheEchoThatCameFirst) {
  rank_fails(0, Reason::CollectiveError);
  rank_fails(1, Reason::Signal);
  coordinator.on_no_cause(0);
  ASSERT_EQ(told.size(), 1);
  EXPECT_EQ(told[0].failure->rank, 1);
}

TEST_F(CoordinatorTest, ACollectiveErrorWithNoOtherCauseStands) {
  rank_fails(1, Reason::CollectiveError);
  rank_fails(0, Reason::CollectiveError);
  EXPECT_EQ(waits, 1);
  coordinator.on_no_cause(0);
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
  all_arrive(Barrier::Met);
  coordinator.on_message(1, Leaving{{Reason::PodLost}});
  EXPECT_EQ(told.size(), 1);
  rank_fails(0, Reason::CollectiveError);
  EXPECT_EQ(told.at(1).failure->reason, Reason::PodLost);
  EXPECT_EQ(told[1].absent_pods, std::vector{1});
}

TEST_F(CoordinatorTest, AWarnedAttemptStagesNothingAndEndsWhenAllAreQuiet) {
  all_arrive(Barrier::Met);
  coordinator.on_message(1, Leaving{{Reason::PodLost}});
  EXPECT_EQ(sent[0].back(), bytes_of(Warn{}));
  coordinator.on_verdict(Milestone::Met, Verdict::Stop);
  all_arrive(Barrier::Commit);
  coordinator.on_message(1, Quiet{});
  EXPECT_EQ(sent[0].back(), bytes_of(Warn{}));
  coordinator.on_message(0, Quiet{});
  EXPECT_EQ(told.at(1).milestone, Milestone::Failed);
}

TEST_F(CoordinatorTest, AnAttemptThatHasStagedIsNotWarned) {
  all_arrive(Barrier::Met);
  all_arrive(Barrier::Commit);
  coordinator.on_message(1, Leaving{{Reason::PodLost}});
  coordinator.on_verdict(Milestone::Staged, Verdict::Proceed);
  EXPECT_EQ(sent[0], Messages(2, to_group(Release{})));
}

TEST_F(CoordinatorTest, AStallWaitsForStacksButNotForASilentPod) {
  all_arrive(Barrier::Met);
  rank_fails(0, Reason::Stall);
  coordinator.on_message(0, Stacks{1, {{.ranks = {0, 1}, .summary = "here"}}});
  for (int tick = 0; tick <= Surveys::kPatienceTicks; ++tick) {
    EXPECT_EQ(told.size(), 1);
    coordinator.on_tick(false);
  }
  EXPECT_EQ(told.at(1).failure->stacks,
            "rank 2: unknown (the pod does not answer)\nranks 0, 1: here");
}

TEST(Hangs, ACallThatAllHaveQueuedMayOnlyBeBehindAKernel) {
  Stacks stacks{.all = {{{0, 1}, Pose::Waiting}}, .waits = {{0, 9, "call 1"}, {1, 9, "call 1"}}};
  EXPECT_FALSE(hang_in(stacks, 5));
  stacks.waits[1].gpu_call = "call 2";
  EXPECT_TRUE(hang_in(stacks, 5));
  EXPECT_FALSE(hang_in(stacks, 10));
}

TEST_F(CoordinatorTest, OnlyThePodWithoutAHeartbeatIsLost) {
  all_arrive(Barrier::Met);
  for (int tick = 0; tick < kSilentTicks; ++tick) {
    EXPECT_EQ(told.size(), 1);
    coordinator.on_message(0, Beat{});
    coordinator.on_tick(true);
  }
  EXPECT_EQ(told.at(1).failure->pod, "pod-1");
}

TEST_F(CoordinatorTest, AnAttemptThatIsGivenUpBeforeItsRanksMeetEnds) {
  coordinator.on_tick(true);
  coordinator.on_tick(true);
  ASSERT_EQ(told.size(), 1);
  coordinator.on_verdict(told[0].milestone, Verdict::Stop);
  EXPECT_EQ(sent[1].back(), bytes_of(End{}));
}

TEST_F(CoordinatorTest, ALongWaitIsToldOnceAndSoIsItsEnd) {
  all_arrive(Barrier::Met);
  all_arrive(Barrier::Next);
  const auto report = [&](int rank, std::vector<Tally> tallies) {
    tell(rank / 2, Standing{rank, {}, std::move(tallies)});
  };
  const Tally entered{.members = runs_of({0, 2}), .count = 1, .is_pending = true};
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
  tell(0, Standing{0, {}, {{.members = runs_of({0, 2}), .count = 1}}});
  all_arrive(Barrier::Gather);
  EXPECT_EQ(told.at(0).failure->reason, Reason::CollectiveMismatch);
  EXPECT_TRUE(ends_badly(sent[0].at(0)));
}

TEST_F(CoordinatorTest, RefusesWhatBreaksTheProtocol) {
  EXPECT_THROW(coordinator.on_join({.pod_index = 1}), Error);
  EXPECT_THROW(coordinator.on_message(0, FromGroup{1, Put{}}), std::out_of_range);
}

TEST_F(CoordinatorTest, RanksThatAreOutOfStepFailTheAttempt) {
  tell(0, Arrive{Barrier::Plain});
  tell(1, Arrive{Barrier::Commit});
  EXPECT_EQ(told.at(0).failure->message,
            "the ranks are out of step: they wait at different barriers");
}

}  // namespace
}  // namespace rankrun::worker::coordinator
