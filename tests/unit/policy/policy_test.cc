#include <array>
#include <cmath>
#include <functional>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <nlohmann/json.hpp>

#include "common/api/limits.h"
#include "common/api/worker.h"
#include "common/policy/deadlines.h"
#include "common/policy/goodput.h"
#include "common/policy/lifecycle.h"
#include "common/policy/restarts.h"
#include "common/policy/workers.h"

namespace rankrun::policy {
namespace {

Time at(int seconds) { return Time(std::chrono::seconds(1'900'000'000 + seconds)); }

Caller pod(int index) { return {.job_uid = "uid", .pod_index = index, .pod_uid = "pod"}; }

// A job that starts at second 0.
Status started() {
  Status status;
  follow_spec(status, {}, at(0));
  return status;
}

Verdict reach(Status& status, Milestone milestone, int second) {
  return advance(status, {}, {pod(0), status.attempt, milestone}, at(second));
}

bool holds(const Status& status, std::string_view type) {
  const Condition* condition = find_condition(status, type);
  return condition != nullptr && condition->status;
}

TEST(Lifecycle, ASuccessRecordsItsTimingsAndARedactedReport) {
  Status status = started();
  EXPECT_EQ(reach(status, Milestone::Met, 2), Verdict::Proceed);
  EXPECT_EQ(status.phase, Phase::Running);
  EXPECT_EQ(reach(status, Milestone::Succeeded, 3), Verdict::Stop) << "it has no grant";
  EXPECT_EQ(reach(status, Milestone::Staged, 4), Verdict::Proceed);
  const Progress done{pod(0), 1, Milestone::Succeeded, {{"call", 0.5}}, "http://a:b@h/r?sig"};
  EXPECT_EQ(advance(status, {}, done, at(5)), Verdict::Proceed);
  EXPECT_EQ(status.phase, Phase::Succeeded);
  EXPECT_EQ(status.completion_time, at(5));
  EXPECT_EQ(status.timings, (Timings{{"start", 2}, {"call", 0.5}, {"total", 5}}));
  EXPECT_EQ(status.report, "http://h/r");
}

TEST(Lifecycle, TimingsStayWithinWhatTheCrdStores) {
  Timings timings{{"a", NAN}};
  for (int i = 0; i < 100; ++i) timings[fmt::format("stage{}", i)] = i;
  Status status = started();
  succeed(status, timings, "", at(-1));
  EXPECT_EQ(status.timings.size(), kMaxTimings);
  EXPECT_FALSE(status.timings.contains("a"));
  EXPECT_EQ(status.timings.at("total"), 0);
}

TEST(Lifecycle, TheFirstFailureStandsAndAnyPodMayReportIt) {
  Status status = started();
  Progress failed{pod(3), 1, Milestone::Failed};
  failed.failure = {.reason = Reason::BadInput, .message = "no http://h/x?sig", .rank = 6};
  EXPECT_EQ(advance(status, {}, failed, at(1)), Verdict::Proceed);
  fail(status, {.reason = Reason::PodLost}, at(2));
  EXPECT_EQ(status.failure, (Failure{Reason::BadInput, "no http://h/x", 6}));
  EXPECT_EQ(*find_condition(status, "Failed"),
            (Condition{"Failed", true, "BadInput", "rank 6: BadInput: no http://h/x", at(1)}));
}

TEST(Lifecycle, ATransitionTimeMovesOnlyWithTheTruth) {
  Status status = started();
  wait_for(status, "ImagePull", "no such image", at(5));
  EXPECT_EQ(*find_condition(status, "Ready"),
            (Condition{"Ready", false, "ImagePull", "no such image", at(0)}));
  meet(status, at(7));
  EXPECT_EQ(find_condition(status, "Ready")->last_transition_time, at(7));
}

TEST(Suspend, AJobCreatedSuspendedRunsAsItsFirstAttempt) {
  Status status;
  follow_spec(status, {.suspend = true}, at(0));
  EXPECT_EQ(status.phase, Phase::Suspended);
  follow_spec(status, {}, at(9));
  EXPECT_EQ(status.attempt, 1);
  EXPECT_EQ(status.pod_generation, 0);
  EXPECT_EQ(status.start_time, at(9));
}

TEST(Suspend, EndsTheAttemptAndStopsTheClock) {
  Spec spec{.active_deadline_seconds = 10, .suspend = true};
  Status status = started();
  locate(status, {}, {pod(0), "old:1"}, "key", at(0));
  follow_spec(status, spec, at(5));
  EXPECT_EQ(enforce_deadlines(status, spec, at(50)), std::nullopt);
  EXPECT_EQ(locate(status, {.ranks = 2}, {pod(1)}, "key", at(0)).verdict, Verdict::Stop);

  spec.suspend = false;
  follow_spec(status, spec, at(100));
  EXPECT_EQ(status.attempt, 2);
  EXPECT_EQ(status.pod_generation, 1);
  EXPECT_EQ(enforce_deadlines(status, spec, at(100)), at(110));
  EXPECT_EQ(locate(status, {.ranks = 2}, {pod(1)}, "key", at(0)).verdict, Verdict::Wait);
}

TEST(Deadlines, TheStartCountsFromSchedulingAndSaysWhatWasAwaited) {
  const Spec spec{.start_deadline_seconds = 10, .active_deadline_seconds = 500};
  Status status = started();
  EXPECT_EQ(enforce_deadlines(status, spec, at(99)), at(500));
  status.scheduled_time = at(100);
  wait_for(status, "ImagePull", "no such image", at(100));
  EXPECT_EQ(enforce_deadlines(status, spec, at(109)), at(110));

  Status met = status;
  meet(met, at(109));
  EXPECT_EQ(enforce_deadlines(met, spec, at(110)), at(500));

  EXPECT_EQ(enforce_deadlines(status, spec, at(110)), std::nullopt);
  EXPECT_EQ(status.failure.value().reason, Reason::StartDeadline);
  EXPECT_TRUE(status.failure->message.ends_with("(10); ImagePull: no such image"));
}

TEST(Deadlines, APublishingJobGetsABoundedGrace) {
  const Spec spec{.active_deadline_seconds = 10};
  Status computing = started();
  enforce_deadlines(computing, spec, at(10));
  EXPECT_EQ(computing.failure.value().reason, Reason::DeadlineExceeded);

  Status publishing = started();
  reach(publishing, Milestone::Staged, 9);
  EXPECT_EQ(enforce_deadlines(publishing, spec, at(10)), at(70));
  enforce_deadlines(publishing, spec, at(70));
  EXPECT_TRUE(publishing.failure.value().message.contains("some outputs may be replaced"));
}

TEST(Deadlines, TheTtlCountsFromEitherEnd) {
  Status status = started();
  EXPECT_EQ(expiry_time(status, {.ttl_seconds_after_finished = 0}), std::nullopt);
  Status failed = status;
  fail(failed, {}, at(3));
  succeed(status, {}, "", at(5));
  EXPECT_EQ(expiry_time(failed, {.ttl_seconds_after_finished = 0}), at(3));
  EXPECT_EQ(expiry_time(status, {.ttl_seconds_after_finished = 7}), at(12));
  EXPECT_EQ(expiry_time(status, {}), std::nullopt);
}

void save(Status& status, int attempt, int64_t number, double seconds, int second) {
  const Progress progress{.caller = pod(0),
                          .attempt = attempt,
                          .milestone = Milestone::Checkpoint,
                          .checkpoint = StoredCheckpoint{number},
                          .saved_seconds = seconds};
  EXPECT_EQ(advance(status, {}, progress, at(second)), Verdict::Proceed);
}

TEST(Goodput, WhatNoCheckpointHasIsLostWithTheRestart) {
  Status status = started();
  meet(status, at(100));
  for (int times = 0; times < 2; ++times) save(status, 1, 1, 60, 165);
  EXPECT_EQ(goodput_at(status, at(170)), 1);
  end_attempt(status, {}, {Reason::Signal}, at(170));
  meet(status, at(180));
  EXPECT_EQ(status.goodput->lost_seconds, 20);
  succeed(status, {}, "", at(200));
  EXPECT_EQ(status.goodput->ratio(), 0.8);
  EXPECT_EQ(Json(status).get<Status>(), status);
}

TEST(Restarts, AnAttemptThatHasStoredACheckpointIsFollowedAtOnce) {
  const Spec spec{.backoff_limit = 99};
  Status status = started();
  status.failures = 9;
  status.checkpoint = {.number = 1, .time = at(5)};
  end_attempt(status, spec, {Reason::Signal}, at(10));
  EXPECT_EQ(status.restart_time, at(10));
  end_attempt(status, spec, {Reason::StorageError}, at(11));
  EXPECT_EQ(status.restart_time, at(71));
}

TEST(Goodput, ASuspensionDoesNotCountAndItsCheckpointDoes) {
  Status status = started();
  meet(status, at(0));
  follow_spec(status, {.suspend = true}, at(50));
  save(status, 1, 1, 49, 55);
  follow_spec(status, {}, at(1000));
  meet(status, at(1010));
  EXPECT_EQ(status.checkpoint->number, 1);
  EXPECT_EQ(goodput_at(status, at(1060)), 0.99);
}

TEST(Goodput, ItemsLoseOnlyTheRestart) {
  Status status = started();
  status.items.emplace();
  meet(status, at(0));
  end_attempt(status, {}, {Reason::Signal}, at(90));
  EXPECT_EQ(goodput_at(status, at(100)), 0.9);
}

TEST(Locate, OnlyPodZeroNamesTheCoordinatorAndLearnsTheKey) {
  Status status = started();
  EXPECT_EQ(locate(status, {.ranks = 2}, {pod(1), "other:1"}, "key", at(0)).verdict, Verdict::Wait);
  const Location first = locate(status, {}, {pod(0), "first:1"}, "key", at(0));
  const Location second = locate(status, {.ranks = 2}, {pod(1), "other:1"}, "key", at(0));
  EXPECT_EQ(first.attempt_key, attempt_key("key", "uid", 1));
  EXPECT_EQ(second.verdict, Verdict::Proceed);
  EXPECT_EQ(second.coordinator, "first:1");
  EXPECT_EQ(second.ticket, pod_ticket(first.attempt_key, 1));
  EXPECT_EQ(second.attempt_key, "");
}

TEST(Locate, TheCoordinatorsAddressOutlastsAnAttemptButNotPodZero) {
  const Spec spec{.ranks = 2};
  Status status = started();
  locate(status, spec, {pod(0), "first:1"}, "key", at(0));
  const Progress failed{.caller = pod(0),
                        .attempt = 1,
                        .milestone = Milestone::Failed,
                        .failure = Failure{Reason::Signal}};
  advance(status, spec, failed, at(1));
  const Location next = locate(status, spec, {pod(1)}, "key", at(1));
  EXPECT_EQ(next.attempt, 2);
  EXPECT_EQ(next.coordinator, "first:1");

  lose_pods(status, spec, std::array{0}, {Reason::Disruption}, at(2));
  EXPECT_EQ(locate(status, spec, {pod(1)}, "key", at(2)).verdict, Verdict::Wait);
}

Verdict report(Status& status, const Spec& spec, int caller, Reason reason,
               std::vector<int> absent = {}) {
  return advance(status, spec,
                 {.caller = pod(caller),
                  .attempt = status.attempt,
                  .milestone = Milestone::Failed,
                  .failure = Failure{reason},
                  .absent_pods = std::move(absent)},
                 at(100));
}

TEST(Restarts, PausesGrowAfterTheFirstAndDisruptionsAreFree) {
  Status status = started();
  for (const int pause : {0, 1, 2}) {
    end_attempt(status, {}, {.reason = Reason::Disruption}, at(100));
    EXPECT_EQ(status.restart_time, at(100));
    report(status, {}, 0, Reason::Signal);
    EXPECT_EQ(status.restart_time, at(100 + pause));
  }
  EXPECT_EQ(locate(status, {}, {pod(0), "h:1"}, "key", at(101)).verdict, Verdict::Wait);
  EXPECT_EQ(locate(status, {}, {pod(0), "h:1"}, "key", at(102)).attempt, 7);
  report(status, {}, 0, Reason::Signal);
  EXPECT_EQ(status.phase, Phase::Failed);
  EXPECT_EQ(backoff(1'000'000), std::chrono::seconds(60));
}

TEST(Restarts, AFailureWhilePublishingIsFinalOnlyOverHttp) {
  for (const auto& [output, phase] :
       {std::pair{"s3://b/k", Phase::Restarting}, {"http://h/k", Phase::Failed}}) {
    Status status = started();
    reach(status, Milestone::Staged, 1);
    report(status, {.outputs = {output}}, 0, Reason::StorageError);
    EXPECT_EQ(status.phase, phase);
  }
}

TEST(Restarts, AMissingPodThatAsksAgainHadOnlyLostItsConnection) {
  const Spec spec{.ranks = 2};
  Status status = started();
  report(status, spec, 0, Reason::PodLost, {1});
  EXPECT_EQ(locate(status, spec, {pod(0), "h:1"}, "key", at(101)).verdict, Verdict::Wait);
  EXPECT_EQ(status.failures, 0);
  locate(status, spec, {pod(1)}, "key", at(102));
  EXPECT_EQ(status.attempt, 2);
  EXPECT_EQ(status.failures, 1);
  EXPECT_TRUE(status.replaced_pods.empty());
}

TEST(Restarts, LateRanksAreNamed) {
  Status status = started();
  advance(status, {.ranks = 5, .ranks_per_pod = 2},
          {.caller = pod(0), .attempt = 1, .milestone = Milestone::Waiting, .absent_pods = {1, 2}},
          at(6));
  EXPECT_EQ(find_condition(status, "Ready")->message,
            "Still waiting for ranks 2 to 3 (pod 1), rank 4 (pod 2).");
}

int pick(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

// Anything that the controller or a supervisor, current or stale, can do to a job.
std::function<int(Status&, Time)> any_event(int attempt) {
  const int kind = pick(0, 10);
  const Spec spec{
      .ranks = 2, .backoff_limit = 2, .active_deadline_seconds = 100, .suspend = pick(0, 2) == 0};
  Progress progress{pod(pick(0, 3) / 3), attempt - pick(0, 3) / 3,
                    static_cast<Milestone>(pick(0, 4))};
  progress.failure = {.reason = pick(0, 1) == 0 ? Reason::PodLost : Reason::Signal};
  if (progress.failure->reason == Reason::PodLost) progress.absent_pods = {pick(0, 1)};
  return [=](Status& status, Time now) {
    const Status before = status;
    if (kind < 3) follow_spec(status, spec, now);
    if (kind == 3) enforce_deadlines(status, spec, now);
    if (kind == 4) wait_for(status, "Scheduling", "", now);
    if (kind == 5)
      return static_cast<int>(locate(status, spec, {progress.caller, "h:1"}, "k", now).verdict);
    if (kind == 6 && status.attempt == attempt && attempt > 0) {
      lose_pods(status, spec, std::array{1}, {.reason = Reason::Disruption}, now);
    }
    if (kind < 7) return 0;
    const Verdict verdict = advance(status, spec, progress, now);
    const bool entitled = progress.caller.pod_index == 0 || progress.milestone == Milestone::Failed;
    if (progress.attempt != before.attempt || !entitled) RC_ASSERT(verdict == Verdict::Stop);
    if (verdict == Verdict::Stop) RC_ASSERT(status == before);
    return static_cast<int>(verdict);
  };
}

RC_GTEST_PROP(AnyHistory, KeepsThePromises, ()) {
  Status status;
  for (int step = 0; step < 40; ++step) {
    const Status before = status;
    const auto event = any_event(status.attempt);
    const int answer = event(status, at(step * 5));

    Status again = status;
    // Only a request that ended its attempt gets another answer the second time.
    RC_ASSERT(event(again, at(step * 5)) == answer || status.attempt > before.attempt);
    RC_ASSERT(again == status);

    if (is_terminal(before.phase)) RC_ASSERT(status == before);
    if (before.commit_granted)
      RC_ASSERT(status.commit_granted == (status.attempt == before.attempt));
    RC_ASSERT(status.failures - before.failures <= 1 && status.failures <= 3);
    RC_ASSERT(generation_of(status, 1) >= generation_of(before, 1));
    if (status.phase == Phase::Succeeded) RC_ASSERT(status.commit_granted);
    RC_ASSERT(status.attempt >= before.attempt && status.pod_generation >= before.pod_generation);
    RC_ASSERT(holds(status, "Ready") == (status.phase == Phase::Running));
    RC_ASSERT(holds(status, "Suspended") == (status.phase == Phase::Suspended));
    RC_ASSERT(holds(status, "Complete") == (status.phase == Phase::Succeeded));
    RC_ASSERT(holds(status, "Failed") == (status.phase == Phase::Failed));
    RC_ASSERT(holds(status, "Finished") == is_terminal(status.phase));
    RC_ASSERT(status.completion_time.has_value() == is_terminal(status.phase));
  }
}

}  // namespace
}  // namespace rankrun::policy
