#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "common/policy/lifecycle.h"
#include "common/policy/restarts.h"
#include "operator/controller/pool_plan.h"

namespace rankrun::controller {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A pool of three pods with two ranks each. Each pass stores what it plans, as the keeper would.
class PoolPlanTest : public testing::Test {
 protected:
  PoolPlanTest() {
    holder_.pool_digest = pool_.holder_digest;
    holder_.job = std::make_shared<Job>(parse_job(Json::parse(pool_.holder)));
    policy::follow_spec(holder_.status, pool_.spec, now_);
    policy::meet(holder_.status, now_);
    for (int index = 0; index < 3; ++index) add_pod(index, fmt::format("p{}", index));
  }

  void add_pod(int index, const std::string& name) {
    pool_pods_[name] = {
        .name = name, .node = "node-" + name, .address = name, .index = index, .is_ready = true};
  }

  Status& add(const std::string& name, Spec spec) {
    spec.pool = "dev";
    guests_[name] = {.job = std::make_shared<Job>(Job{.name = name, .uid = name, .spec = spec}),
                     .resource_version = std::to_string(++version_)};
    return guests_[name].status;
  }

  PoolPlan pass() {
    PoolView view{"dev", std::make_shared<PoolRecord>(pool_)};
    if (has_holder_) view.holder = std::make_shared<JobRecord>(holder_);
    for (const auto& [name, pod] : pool_pods_)
      view.pods.push_back(std::make_shared<PodRecord>(pod));
    for (const auto& [name, job] : guests_) view.guests.push_back(std::make_shared<JobRecord>(job));
    PoolPlan plan = plan_pool(view, "key", now_ += 1ms);
    for (const auto& [guest, status] : plan.guests) {
      guests_[guest->job->name].status = status;
      guests_[guest->job->name].resource_version = std::to_string(++version_);
    }
    pool_.status = plan.status;
    return plan;
  }

  PoolRecord pool_ = read_pool(Json::parse(R"({
    "metadata": {"name": "dev", "uid": "1", "generation": 1},
    "spec": {"ranks": 6, "ranksPerPod": 2, "requirements": ["a==1"], "idleTimeoutSeconds": 60}})"));
  JobRecord holder_;
  bool has_holder_ = true;
  std::map<std::string, PodRecord> pool_pods_;
  std::map<std::string, JobRecord> guests_;
  int version_ = 8;
  Time now_{std::chrono::hours(1000)};
};

TEST_F(PoolPlanTest, GuestsGetWholePodsInTheOrderOfTheirComing) {
  Status& first = add("z", {.ranks = 3});
  const Status& second = add("y", {.ranks = 4});
  const Status& third = add("x", {.ranks = 1});
  const PoolPlan plan = pass();
  EXPECT_THAT(first.pool_pods, ElementsAre("p0", "p1"));
  EXPECT_EQ(first.pool_ranks_per_pod, 2);
  EXPECT_THAT(third.pool_pods, IsEmpty()) << "it may not pass the second, though a pod is free";
  EXPECT_EQ(find_condition(third, "Ready")->message, "Pool dev is busy.");
  EXPECT_EQ(std::tuple(plan.status.ready, plan.status.busy, plan.status.waiting),
            std::tuple(6, 3, 5));
  EXPECT_EQ(plan.uses.at("p1"), "z");
  EXPECT_THAT(pass().guests, IsEmpty());

  policy::fail(first, {}, now_);
  pass();
  EXPECT_THAT(second.pool_pods, ElementsAre("p0", "p1"));
  EXPECT_THAT(third.pool_pods, ElementsAre("p2"));
}

TEST_F(PoolPlanTest, AGuestThatLosesAPodKeepsTheOthersAndGetsTheNextOne) {
  const Status& running = add("a", {.ranks = 6});
  const Status& waiting = add("b", {.ranks = 1});
  pass();
  pool_pods_.erase("p1");
  pass();
  EXPECT_THAT(running.pool_pods, ElementsAre("p0", "", "p2"));
  EXPECT_EQ(running.failure->reason, Reason::PodLost);
  add_pod(1, "p3");
  pass();
  EXPECT_THAT(running.pool_pods, ElementsAre("p0", "p3", "p2"));
  EXPECT_EQ(running.attempt, 2);
  EXPECT_THAT(waiting.pool_pods, IsEmpty());
}

TEST_F(PoolPlanTest, AClientsJobEndsEvenWithAnEvictedPod) {
  const Status& client = add("a", {.client = "digest", .ranks = 2});
  pass();
  EXPECT_EQ(client.certificate.size(), 64);
  pool_pods_["p0"].failure = std::make_shared<Failure>(Reason::Disruption);
  pass();
  EXPECT_EQ(client.phase, Phase::Failed);
}

TEST_F(PoolPlanTest, AGuestKeepsOffABadGpuOrFailsIfItCannot) {
  Status& small = add("a", {.ranks = 2, .backoff_limit = 3});
  pass();
  policy::meet(small, now_);
  policy::leave_gpus(small, {.backoff_limit = 3}, {{0, "node-p0"}}, false, {Reason::DeviceError},
                     now_);
  pass();
  EXPECT_THAT(small.pool_pods, ElementsAre("p1"));

  Status& large = add("b", {.ranks = 6});
  large.bad_nodes = {"node-p0"};
  pass();
  EXPECT_THAT(large.failure->message, HasSubstr("too few pods on other nodes"));
}

TEST_F(PoolPlanTest, RefusesWhatThePodsLack) {
  const auto refusal = [&](const Spec& spec) { return refusal_of(spec, pool_).value_or(""); };
  EXPECT_EQ(refusal({.requirements = {"a==1"}, .ranks = 6, .ranks_per_pod = 2}), "");
  EXPECT_EQ(refusal({.ranks = 7}), "spec.ranks: pool dev has 6 ranks, not 7");
  EXPECT_THAT(refusal({.ranks = 3, .ranks_per_pod = 3}), HasSubstr("spec.ranksPerPod"));
  EXPECT_THAT(refusal({.device = DeviceKind::Cuda}), HasSubstr("has no GPUs"));
  EXPECT_THAT(refusal({.requirements = {"a==2"}}), HasSubstr("does not list a==2"));
  EXPECT_THAT(refusal({.requirements_uri = "s3://b/r.txt"}), HasSubstr("not made with this file"));

  const Status& refused = add("a", {.ranks = 7});
  const Status& next = add("b", {.ranks = 1});
  pass();
  EXPECT_EQ(refused.failure->reason, Reason::InvalidSpec);
  EXPECT_THAT(next.pool_pods, ElementsAre("p0"));
}

TEST_F(PoolPlanTest, SleepsWhenIdleAndWakesForAGuest) {
  const PoolPlan plan = pass();
  EXPECT_EQ(plan.wake, now_ + 60s);
  now_ += 60s;
  EXPECT_EQ(pass().remove.size(), 1);
  has_holder_ = false;
  pool_pods_.clear();
  EXPECT_FALSE(pass().create_holder);
  EXPECT_EQ(pool_.status.condition.reason, "Asleep");
  add("a", {.ranks = 1});
  EXPECT_TRUE(pass().create_holder);
}

TEST_F(PoolPlanTest, AChangeWaitsForThoseThatRunAndHoldsBackTheRest) {
  Status& running = add("a", {.ranks = 1});
  pass();
  pool_.holder_digest = "another";
  const Status& waiting = add("b", {.ranks = 1});
  EXPECT_THAT(pass().remove, IsEmpty());
  EXPECT_THAT(waiting.pool_pods, IsEmpty());
  policy::fail(running, {}, now_);
  EXPECT_EQ(pass().remove.size(), 1);
}

TEST_F(PoolPlanTest, AFailedPoolFailsThoseThatWaitAndTriesAgainForTheNext) {
  pool_pods_.clear();
  const Status& waiting = add("a", {.ranks = 1});
  pass();
  policy::fail(holder_.status, {Reason::MissingRuntime, "no a==1"}, now_);
  EXPECT_EQ(pass().remove.size(), 1);
  EXPECT_EQ(waiting.failure->message, "pool dev has failed: no a==1");
  has_holder_ = false;
  EXPECT_FALSE(pass().create_holder);
  EXPECT_EQ(pool_.status.condition.reason, "Failed");
  add("b", {.ranks = 1});
  EXPECT_TRUE(pass().create_holder);
}

TEST_F(PoolPlanTest, LeavesAloneAJobThatOnlyHasTheHoldersName) {
  holder_ = {.job = std::make_shared<Job>(Job{.name = "dev-pool"})};
  pool_pods_.clear();
  const PoolPlan plan = pass();
  EXPECT_THAT(plan.remove, IsEmpty());
  EXPECT_EQ(plan.status.condition.message, "The RankJob dev-pool is in the way.");
}

}  // namespace
}  // namespace rankrun::controller
