#pragma once

#include <gtest/gtest.h>

#include "common/policy/lifecycle.h"
#include "operator/controller/plan.h"

namespace rankrun::controller {

// A job of three pods. Each pass stores its status, as the controller would.
class PlanTest : public testing::Test {
 protected:
  Plan pass() {
    record_.job = std::make_shared<Job>(Job{.name = "job", .spec = spec_});
    Pods pods;
    for (const PodRecord& pod : pods_) pods.push_back(std::make_shared<PodRecord>(pod));
    Plan plan = plan_job(record_, pods, notes_, now_, placement_timeout_);
    status_ = plan.status;
    return plan;
  }

  void make_pods() {
    pass();
    for (int index = 0; index < 3; ++index) {
      pods_.push_back({.name = std::to_string(index), .node = "node", .index = index});
    }
  }

  void run() {
    make_pods();
    pass();
    policy::meet(status_, now_);
  }

  void fail_pod(int index, Failure failure) {
    pods_[index].failure = std::make_shared<Failure>(std::move(failure));
    pods_[index].finished = true;
  }

  std::vector<std::string> removed() {
    std::vector<std::string> names;
    for (const PodPointer& pod : pass().remove) names.push_back(pod->name);
    return names;
  }

  const Condition& ready() const { return *find_condition(status_, "Ready"); }

  Spec spec_{.ranks = 5, .ranks_per_pod = 2, .backoff_limit = 0};
  JobRecord record_;
  Status& status_ = record_.status;
  std::vector<PodRecord> pods_;
  Notes notes_;
  Time now_{std::chrono::hours(1000)};
  std::chrono::seconds placement_timeout_{};
};

}  // namespace rankrun::controller
