#include "worker/rendezvous/coordinator.h"

#include "worker/rendezvous/ticker.h"

namespace rankrun {
namespace {

constexpr int kTicksUntilLate = 5;
constexpr size_t kMostLatePods = 16;

}  // namespace

Coordinator::Coordinator(const Spec& spec, Effects& effects)
    : effects_(effects),
      members_(pod_count(spec)),
      staging_(pod_count(spec)),
      silent_ticks_(pod_count(spec)) {
  Crew::Owner& owner = *this;
  if (spec.items) {
    dispatcher_.emplace(spec, effects, owner);
  } else {
    crew_.emplace(spec, 0, effects, owner);
  }
}

void Coordinator::on_join(const Member& member) {
  if (state_ != State::Running) throw Error(Reason::SystemError, "the attempt has ended");
  std::optional<Member>& seat = members_.at(member.pod_index);
  if (seat) throw Error(Reason::SystemError, "pod {} has already joined", member.pod_index);
  seat = member;
}

void Coordinator::on_message(int pod_index, const Message& message) {
  silent_ticks_.at(pod_index) = 0;
  if (state_ != State::Running || message.kind == Kind::Beat) return;
  if (message.kind == Kind::Leaving) {
    if (!leaver_) leaver_ = {decode_failure(message.field(0)), pod_index};
  } else if (message.kind == Kind::Staging) {
    keep_staging(pod_index, message);
  } else if (message.kind == Kind::Fail && (leaver_ || dispatcher_)) {
    fail({decode_failure(message.field(0)), pod_index});
  } else if (crew_) {
    crew_->on_message(pod_index, message);
  } else {
    on_addressed(pod_index, message);
  }
}

// While a pod leaves, a rank's failure is no item's fault.
void Coordinator::on_addressed(int pod_index, const Message& message) {
  if (message.kind != Kind::Addressed) throw unexpected(message);
  const auto [crew, content] = opened(message);
  if (content.kind == Kind::Fail && leaver_) return fail(*leaver_);
  dispatcher_->on_message(pod_index, crew, content);
}

void Coordinator::on_barrier(int /*crew*/, const Message& arrivals) {
  const Barrier barrier = barrier_of(arrivals);
  if (barrier == Barrier::Met) {
    has_met_ = true;
    if (crew_) crew_->release();
    effects_.tell_operator({.milestone = Milestone::Met});
  } else if (barrier == Barrier::Commit) {
    effects_.tell_operator({.milestone = Milestone::Staged});
  } else if (barrier == Barrier::Done) {
    conclude(decode_summary(arrivals.field(1)));
  } else {
    throw unexpected(arrivals);
  }
}

void Coordinator::on_failure(int /*crew*/, const Blame& blame) { fail(blame); }

void Coordinator::conclude(Summary summary) {
  state_ = State::Ending;
  const bool is_rejected = summary.failure.has_value();
  if (is_rejected) last_word_.fields = {encode(*summary.failure)};
  effects_.tell_operator(
      {.milestone = is_rejected ? Milestone::Rejected : Milestone::Succeeded,
       .timings = std::move(summary.timings),
       .report = std::move(summary.report),
       .failure = is_rejected || crew_ ? summary.failure : dispatcher_->last_failure(),
       .benchmark = std::move(summary.benchmark),
       .items = summary.items});
}

void Coordinator::on_verdict(Milestone milestone, Verdict verdict) {
  if (milestone == Milestone::Waiting || milestone == Milestone::Items) is_asking_ = false;
  const bool is_published = milestone == Milestone::Succeeded || milestone == Milestone::Rejected;
  const bool is_outcome = is_published || milestone == Milestone::Failed;
  if (!is_outcome && state_ != State::Running) return;

  if (verdict == Verdict::Stop && milestone != Milestone::Failed) {
    effects_.broadcast({Kind::Fail});
  } else if (is_published) {
    effects_.broadcast(last_word_);
  } else if (dispatcher_ && (milestone == Milestone::Met || milestone == Milestone::Staged)) {
    dispatcher_->release_keeper();
  } else if (milestone == Milestone::Staged) {
    crew_->release();
  }
  if (is_outcome || verdict == Verdict::Stop) state_ = State::Finished;
}

void Coordinator::on_tick(bool minds_silence) {
  effects_.broadcast({Kind::Beat});
  for (int pod = 0; pod < std::ssize(members_); ++pod) {
    if (members_[pod] && minds_silence && ++silent_ticks_[pod] == kSilentTicks) {
      on_lost(pod, fmt::format("it has been silent for {} s", kSilentTicks));
    }
  }
  ++ticks_;
  if (state_ != State::Running) return;
  if (!has_met_) return report_waiting();
  crew_ ? crew_->judge_collectives() : dispatcher_->on_tick();
  if (state_ != State::Running) return;
  report_stall();
  if (dispatcher_) report_items();
}

void Coordinator::report_stall() {
  std::optional<Blame> stall = crew_ ? crew_->long_wait() : dispatcher_->long_wait();
  if (std::exchange(is_stalled_, stall.has_value()) == stall.has_value()) return;
  Progress progress{.milestone = Milestone::Stalled};
  if (stall) progress.failure = stall->failure;
  if (stall && stall->failure.rank) {
    progress.failure->pod = members_[stall->pod_index]->pod_name;
    progress.failure->node = members_[stall->pod_index]->node;
  }
  effects_.tell_operator(std::move(progress));
}

void Coordinator::report_items() {
  if (dispatcher_->counts() == told_counts_ || std::exchange(is_asking_, true)) return;
  told_counts_ = dispatcher_->counts();
  effects_.tell_operator({.milestone = Milestone::Items,
                          .failure = dispatcher_->last_failure(),
                          .items = told_counts_});
}

// A pod that dies cannot sweep up. Pod 0 does that for the others, and pod 1 for pod 0.
void Coordinator::keep_staging(int pod_index, const Message& staging) {
  if (pod_index != 0) {
    staging_[pod_index].push_back(staging);
  } else if (members_.size() > 1 && members_[1]) {
    effects_.send(1, staging);
  }
}

// Nothing else would tell the pods that the one they wait for has been given up.
void Coordinator::report_waiting() {
  if (std::exchange(is_asking_, true)) return;
  Progress progress{.milestone = Milestone::Waiting};
  for (int pod = 0; ticks_ >= kTicksUntilLate && pod < std::ssize(members_); ++pod) {
    const bool is_late = !members_[pod] || (crew_ && crew_->awaits(pod));
    if (is_late && progress.absent_pods.size() < kMostLatePods) progress.absent_pods.push_back(pod);
  }
  effects_.tell_operator(std::move(progress));
}

void Coordinator::on_lost(int pod_index, const std::string& why) {
  const Member& member = *members_.at(pod_index);
  fail({{.reason = Reason::PodLost,
         .message = fmt::format("the coordinator lost pod {}: {}", pod_index, why),
         .pod = member.pod_name,
         .node = member.node},
        pod_index});
}

void Coordinator::on_no_cause(int crew) {
  if (state_ == State::Running) crew_ ? crew_->on_no_cause() : dispatcher_->on_no_cause(crew);
}

void Coordinator::fail(const Blame& blame) {
  if (state_ != State::Running) return;
  state_ = State::Ending;
  const auto& [failure, pod_index] = leaver_ ? *leaver_ : blame;
  Progress progress{.milestone = Milestone::Failed, .failure = failure};
  if (failure.reason == Reason::PodLost) {
    progress.absent_pods = {pod_index};
    for (const Message& staging : staging_[pod_index]) effects_.send(0, staging);
  }
  effects_.tell_operator(std::move(progress));
  effects_.broadcast({Kind::Fail, {encode(failure)}});
}

}  // namespace rankrun
