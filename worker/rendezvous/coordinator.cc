#include "worker/rendezvous/coordinator.h"

#include "worker/rendezvous/ticker.h"

namespace rankrun {
namespace {

using namespace std::chrono_literals;

constexpr int kTicksUntilLate = 5;
constexpr size_t kMostLatePods = 16;

// How long to wait for another failure that this one may be the echo of. A function's error can be
// that of a framework's own collective.
std::chrono::milliseconds doubt_about(Reason reason) {
  if (reason == Reason::CollectiveError) return 1s;
  return reason == Reason::FunctionError ? 100ms : 0ms;
}

}  // namespace

Coordinator::Coordinator(const Spec& spec, Effects& effects)
    : spec_(spec),
      effects_(effects),
      members_(pod_count(spec)),
      gathering_(pod_count(spec)),
      referee_(spec.ranks, spec.stall_timeout_seconds),
      staging_(pod_count(spec)),
      silent_ticks_(pod_count(spec)) {}

void Coordinator::on_join(const Member& member) {
  if (state_ != State::Running) throw Error(Reason::SystemError, "the attempt has ended");
  std::optional<Member>& seat = members_.at(member.pod_index);
  if (seat) throw Error(Reason::SystemError, "pod {} has already joined", member.pod_index);
  seat = member;
}

void Coordinator::on_message(int pod_index, const Message& message) {
  silent_ticks_.at(pod_index) = 0;
  if (state_ != State::Running) return;
  switch (message.kind) {
    case Kind::Beat:
      break;
    case Kind::Leaving:
      if (!leaver_) leaver_ = {decode_failure(message.field(0)), pod_index};
      break;
    case Kind::Put:
      new_entries_.fields.insert(new_entries_.fields.end(), {message.field(0), message.field(1)});
      break;
    case Kind::Standing:
      referee_.take(standing_of(message, spec_.ranks));
      break;
    case Kind::Blame:
      accuse(decode_failure(message.field(0)));
      break;
    case Kind::Staging:
      keep_staging(pod_index, message);
      break;
    case Kind::Arrive:
      if (auto all = gathering_.arrive(pod_index, message)) on_all_arrived(std::move(*all));
      break;
    case Kind::Fail:
      on_failure({decode_failure(message.field(0)), pod_index});
      break;
    default:
      throw unexpected(message);
  }
}

void Coordinator::on_all_arrived(Message arrivals) {
  // A rank can run on after it has failed: MPI_Abort returns, and leaves the killing to us.
  if (echo_) return fail(*echo_);
  switch (barrier_of(arrivals)) {
    case Barrier::Plain:
      release();
      break;
    case Barrier::Met:
      has_met_ = true;
      release();
      effects_.tell_operator({.milestone = Milestone::Met});
      break;
    case Barrier::Gather:
      if (const auto failure = referee_.final_verdict()) return accuse(*failure);
      arrivals.fields.erase(arrivals.fields.begin());
      release({Kind::Release, std::move(arrivals.fields)});
      break;
    case Barrier::Commit:
      effects_.tell_operator({.milestone = Milestone::Staged});
      break;
    case Barrier::Done: {
      Summary summary = decode_summary(arrivals.field(1));
      state_ = State::Ending;
      effects_.tell_operator({.milestone = Milestone::Succeeded,
                              .timings = std::move(summary.timings),
                              .report = std::move(summary.report),
                              .benchmark = std::move(summary.benchmark)});
      break;
    }
  }
}

void Coordinator::release(const Message& for_pod_0) {
  if (!new_entries_.fields.empty()) effects_.broadcast(new_entries_);
  new_entries_.fields.clear();
  effects_.send(0, for_pod_0);
  for (size_t pod = 1; pod < members_.size(); ++pod) {
    effects_.send(static_cast<int>(pod), {Kind::Release});
  }
}

void Coordinator::on_verdict(Milestone milestone, Verdict verdict) {
  if (milestone == Milestone::Waiting) is_asking_ = false;
  const bool is_outcome = milestone == Milestone::Succeeded || milestone == Milestone::Failed;
  if (!is_outcome && state_ != State::Running) return;

  if (verdict == Verdict::Stop && milestone != Milestone::Failed) {
    effects_.broadcast({Kind::Fail});
  } else if (milestone == Milestone::Succeeded) {
    effects_.broadcast({Kind::Succeed});
  } else if (milestone == Milestone::Staged) {
    release();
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
  if (state_ == State::Running && !has_met_ && !std::exchange(is_asking_, true)) report_waiting();
  if (state_ == State::Running && has_met_ && !echo_) judge_collectives();
}

void Coordinator::judge_collectives() {
  if (const auto failure = referee_.on_tick()) return accuse(*failure);
  std::optional<Failure> stall = referee_.long_wait();
  if (std::exchange(is_stalled_, stall.has_value()) == stall.has_value()) return;
  if (stall && stall->rank) {
    const Member& member = *members_[pod_of_rank(spec_, *stall->rank)];
    stall->pod = member.pod_name;
    stall->node = member.node;
  }
  effects_.tell_operator({.milestone = Milestone::Stalled, .failure = std::move(stall)});
}

// The rank's supervisor adds what only it knows, such as the rank's last output.
void Coordinator::accuse(const Failure& failure) {
  if (!failure.rank) return fail({failure});
  effects_.send(pod_of_rank(spec_, *failure.rank), {Kind::Blame, {encode(failure)}});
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
  Progress progress{.milestone = Milestone::Waiting};
  for (int pod = 0; ticks_ >= kTicksUntilLate && pod < std::ssize(members_); ++pod) {
    const bool is_late = !members_[pod] || gathering_.awaits(pod);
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

// When a rank dies, its peers can fail before its supervisor has reported it.
void Coordinator::on_failure(Blame blame) {
  const std::chrono::milliseconds doubt = doubt_about(blame.failure.reason);
  if (doubt == 0ms || leaver_) {
    fail(blame);
  } else if (!echo_ || doubt < doubt_about(echo_->failure.reason)) {
    echo_ = std::move(blame);
    effects_.wait_for_cause(doubt);
  }
}

void Coordinator::on_no_cause() { fail(*echo_); }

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
