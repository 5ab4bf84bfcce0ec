#include "operator/controller/pool_plan.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "common/api/uris.h"
#include "common/policy/deadlines.h"
#include "common/policy/lifecycle.h"
#include "common/policy/restarts.h"
#include "operator/controller/certificate.h"
#include "operator/controller/diagnosis.h"
#include "operator/controller/names.h"

namespace rankrun::controller {
namespace {

// For a failed guest's pod 0 to ask for the cause and write it down.
constexpr std::chrono::seconds kRecordTime(10);

auto place_in_queue(const JobPointer& job) {
  const std::string& version = job->resource_version;
  return std::tuple(job->status.start_time.value_or(Time::max()), version.size(), version);
}

class PoolPlanner {
 public:
  PoolPlanner(const PoolView& view, std::string_view installation_key, Time now)
      : view_(view), installation_key_(installation_key), now_(now) {}

  PoolPlan run() && {
    std::vector<JobPointer> guests = view_.guests;
    std::erase_if(guests, [](const JobPointer& guest) { return guest->deleting; });
    std::ranges::sort(guests, {}, place_in_queue);
    std::vector<Status> statuses;
    statuses.reserve(guests.size());
    // All keep their pods before any gets more.
    for (const JobPointer& guest : guests) statuses.push_back(follow(*guest));
    for (const auto& [guest, status] : std::views::zip(guests, statuses)) {
      if (policy::is_active(status)) serve(*guest, status);
      if (is_terminal(status.phase)) expire(guest, status);
      if (status != guest->status) plan_.guests.emplace_back(guest, std::move(status));
    }
    if (pool_ != nullptr) tend_holder();
    for (const PodPointer& pod : view_.pods) {
      if (is_ready(*pod)) plan_.uses[pod->address] = users_[pod->name];
    }
    return plan_;
  }

 private:
  void wake_at(Time time) { plan_.wake = std::min(time, plan_.wake.value_or(time)); }

  bool is_current() const {
    return pool_ != nullptr && holder_ != nullptr && !holder_->deleting &&
           holder_->pool_digest == pool_->holder_digest;
  }

  bool has_failed() const { return is_current() && holder_->status.phase == Phase::Failed; }

  bool is_ready(const PodRecord& pod) const {
    return policy::is_active(holder_->status) && pod.is_ready && !pod.deleting && !pod.finished &&
           !pod.is_foreign && pod.generation == generation_of(holder_->status, pod.index);
  }

  // What has become of a guest, and of the pods that it has.
  Status follow(const JobRecord& guest) {
    Status status = guest.status;
    const Spec& spec = guest.job->spec;
    status.observed_generation = guest.generation;
    // Those that start in one pass keep their order.
    policy::follow_spec(status, spec, now_ + std::chrono::microseconds(followed_++));
    if (policy::is_active(status)) {
      const Pods pods = pods_of(status);
      if (std::ranges::any_of(pods, &PodRecord::is_foreign)) {
        policy::change_release(status, spec, now_);
      } else if (const auto loss = lost_pods(pods, spec, status, now_)) {
        policy::lose_pods(status, spec, loss->indices, loss->failure, now_);
      }
      if (status.missing_pod) wake_at(status.missing_pod->since + kLongestSilence);
    }
    if (const auto deadline = policy::enforce_deadlines(status, spec, now_)) wake_at(*deadline);
    if (!policy::is_active(status)) return status;
    for (const std::string& name : status.pool_pods) users_[name] = guest.job->uid;
    return status;
  }

  // With the indices that they have in the guest.
  Pods pods_of(const Status& status) const {
    Pods pods;
    for (const auto& [index, name] : std::views::enumerate(status.pool_pods)) {
      if (name.empty()) continue;
      const auto found = by_name_.find(name);
      PodRecord pod =
          found == by_name_.end() ? PodRecord{.name = name, .deleting = true} : *found->second;
      pod.index = static_cast<int>(index);
      pods.push_back(std::make_shared<PodRecord>(std::move(pod)));
    }
    return pods;
  }

  void serve(const JobRecord& guest, Status& status) {
    const Spec& spec = guest.job->spec;
    if (!status.scheduled_time) {
      if (const std::optional<Failure> failure = why_never(spec, status)) {
        return policy::fail(status, *failure, now_);
      }
      if (!is_queue_held_ && is_current()) assign(*guest.job, status);
    }
    (status.scheduled_time ? plan_.status.busy : plan_.status.waiting) += spec.ranks;
    if (status.scheduled_time) return;
    policy::wait_for(status, waits::kWaitingForPool, why_waiting(), now_);
    is_queue_held_ = true;
  }

  std::optional<Failure> why_never(const Spec& spec, const Status& status) const {
    if (pool_ == nullptr) return std::nullopt;
    if (const auto refusal = refusal_of(spec, *pool_))
      return Failure{Reason::InvalidSpec, *refusal};
    if (has_failed()) {
      Failure failure = holder_->status.failure.value_or(Failure{});
      failure.message = fmt::format("pool {} has failed: {}", view_.name, failure.message);
      failure.rank.reset();
      return failure;
    }
    const auto is_bad = [&](const PodPointer& pod) {
      return is_ready(*pod) && status.bad_nodes.contains(pod->node);
    };
    const auto others = pod_count(pool_->spec) - std::ranges::count_if(view_.pods, is_bad);
    if (others >= pod_count(layout_of(spec))) return std::nullopt;
    Failure failure = status.failure.value_or(Failure{Reason::DeviceError});
    failure.message += fmt::format("\nPool {} has too few pods on other nodes.", view_.name);
    return failure;
  }

  Layout layout_of(const Spec& spec) const {
    Layout layout = spec;
    if (spec.ranks_per_pod == 1) layout.ranks_per_pod = pool_->spec.ranks_per_pod;
    return layout;
  }

  // All that it lacks, or none.
  void assign(const Job& job, Status& status) {
    const Layout layout = layout_of(job.spec);
    std::vector<std::string> names = status.pool_pods;
    names.resize(pod_count(layout));
    auto pod = view_.pods.begin();
    for (std::string& name : names) {
      if (!name.empty()) continue;
      pod = std::find_if(pod, view_.pods.end(), [&](const PodPointer& each) {
        return is_ready(*each) && !users_.contains(each->name) &&
               !status.bad_nodes.contains(each->node);
      });
      if (pod == view_.pods.end()) return;
      name = (*pod++)->name;
    }
    for (const std::string& name : names) users_[name] = job.uid;
    status.pool_pods = std::move(names);
    status.pool_ranks_per_pod = layout.ranks_per_pod;
    status.packages = holder_->status.packages;
    status.scheduled_time = std::max(now_, status.restart_time.value_or(now_));
    certify(status, job, installation_key_);
    policy::wait_for(status, waits::kStarting, "The ranks have not met yet.", now_);
    wake_at(*status.scheduled_time + std::chrono::seconds(job.spec.start_deadline_seconds));
  }

  std::string why_waiting() const {
    if (pool_ == nullptr) return fmt::format("There is no RankPool {}.", view_.name);
    const Wait state = state_of_holder();
    if (state.reason == "Ready") return fmt::format("Pool {} is busy.", view_.name);
    return fmt::format("Pool {}: {}", view_.name, state.message);
  }

  Wait state_of_holder() const {
    if (holder_ != nullptr && holder_->job->spec.holds != view_.name) {
      return {"NameTaken", fmt::format("The RankJob {} is in the way.", holder_->job->name)};
    }
    if (holder_ != nullptr && !is_current()) {
      return {"Changing", "The pods are replaced once their jobs have ended."};
    }
    if (holder_ == nullptr && !view_.refusal.empty()) return {waits::kPodsRefused, view_.refusal};
    const Condition* ready = holder_ ? find_condition(holder_->status, "Ready") : nullptr;
    if (ready == nullptr) return {waits::kCreatingPods, "The pods are being created."};
    if (ready->status) return {"Ready", "All pods are ready."};
    if (ready->reason != waits::kWaitingForRanks) return {ready->reason, ready->message};
    return {waits::kStartingPods, "The pods run, and install or import their packages."};
  }

  void expire(const JobPointer& guest, const Status& status) {
    std::optional<Time> expiry = policy::expiry_time(status, guest->job->spec);
    if (!expiry) return;
    if (status.phase == Phase::Failed && failure_record_uri(*guest->job)) {
      expiry = std::max(*expiry, *status.completion_time + kRecordTime);
    }
    *expiry <= now_ ? plan_.remove.push_back(guest) : wake_at(*expiry);
  }

  void tend_holder() {
    PoolStatus& status = plan_.status;
    const bool is_changed = pool_->status.observed_generation != pool_->generation;
    const bool is_used = status.busy + status.waiting > 0;
    status.observed_generation = pool_->generation;
    if (!is_used) status.idle_since = is_changed ? now_ : pool_->status.idle_since.value_or(now_);
    if (!is_used && !is_changed) status.failure = pool_->status.failure;
    if (has_failed()) status.failure = holder_->status.failure;
    if (!pool_->invalid.empty())
      status.failure = presentable({Reason::InvalidSpec, pool_->invalid});

    bool is_wanted = !status.failure;
    if (status.idle_since && pool_->idle_timeout.count() > 0) {
      const Time end = *status.idle_since + pool_->idle_timeout;
      is_wanted &= now_ < end;
      if (is_wanted) wake_at(end);
    }
    if (holder_ == nullptr) {
      plan_.create_holder = is_wanted;
    } else if (holder_->job->spec.holds == view_.name && !holder_->deleting &&
               (!is_wanted || (!is_current() && status.busy == 0))) {
      plan_.remove.push_back(view_.holder);
    }
    describe(is_wanted);
  }

  void describe(bool is_wanted) {
    PoolStatus& status = plan_.status;
    Wait state{"Asleep", "The pool has given its pods back, and wakes when it is used."};
    if (status.failure) state = {"Failed", status.failure->message};
    if (is_wanted) state = state_of_holder();
    for (const PodPointer& pod : view_.pods) {
      if (is_wanted && is_ready(*pod)) status.ready += holder_->job->spec.ranks_per_pod;
    }
    Status conditions{.conditions = {pool_->status.condition}};
    policy::set_condition(conditions, "Ready", state.reason == "Ready", state.reason, state.message,
                          now_);
    status.condition = conditions.conditions.back();
  }

  static std::map<std::string, PodPointer> by_name(const Pods& pods) {
    std::map<std::string, PodPointer> named;
    for (const PodPointer& pod : pods) named[pod->name] = pod;
    return named;
  }

  const PoolView& view_;
  const PoolRecord* const pool_ = view_.pool && !view_.pool->deleting ? view_.pool.get() : nullptr;
  const JobRecord* const holder_ = view_.holder.get();
  const std::map<std::string, PodPointer> by_name_ = by_name(view_.pods);
  const std::string_view installation_key_;
  const Time now_;
  std::map<std::string, std::string> users_;  // A guest's UID, by the name of a pod that it has.
  int followed_ = 0;
  bool is_queue_held_ = false;  // An earlier guest waits.
  PoolPlan plan_;
};

}  // namespace

PoolPlan plan_pool(const PoolView& view, std::string_view installation_key, Time now) {
  return PoolPlanner(view, installation_key, now).run();
}

std::optional<std::string> refusal_of(const Spec& guest, const PoolRecord& pool) {
  const Spec& has = pool.spec;
  const auto refuse = [&](const char* field, const std::string& what) {
    return fmt::format("spec.{}: pool {} {}", field, pool.name, what);
  };
  if (!pool.invalid.empty()) return refuse("pool", "is not valid: " + pool.invalid);
  if (guest.ranks > has.ranks) {
    return refuse("ranks", fmt::format("has {} ranks, not {}", has.ranks, guest.ranks));
  }
  if (guest.ranks_per_pod > has.ranks_per_pod ||
      (guest.ranks_per_pod > 1 && pod_count(guest) > pod_count(has))) {
    return refuse("ranksPerPod", fmt::format("has {} pods, each for {} of the ranks",
                                             pod_count(has), has.ranks_per_pod));
  }
  if (guest.device == DeviceKind::Cuda && has.device != DeviceKind::Cuda) {
    return refuse("device", "has no GPUs");
  }
  if (!guest.requirements_uri.empty() && guest.requirements_uri != has.requirements_uri) {
    return refuse("requirements", "was not made with this file");
  }
  for (const std::string& line : guest.requirements) {
    if (!std::ranges::contains(has.requirements, line)) {
      return refuse("requirements", "does not list " + line);
    }
  }
  return std::nullopt;
}

}  // namespace rankrun::controller
