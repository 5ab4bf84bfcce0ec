#include "worker/rendezvous/coordinator.h"

namespace rankrun {

Coordinator::Coordinator(int pod_count, Effects& effects)
    : effects_(effects), members_(pod_count), gathering_(pod_count) {}

void Coordinator::on_join(const Member& member) {
  if (state_ != State::Running) throw Error(Reason::SystemError, "the attempt has ended");
  std::optional<Member>& seat = members_.at(member.pod_index);
  if (seat) throw Error(Reason::SystemError, "pod {} has already joined", member.pod_index);
  seat = member;
}

void Coordinator::on_message(int pod_index, const Message& message) {
  if (state_ != State::Running) return;
  switch (message.kind) {
    case Kind::Put:
      new_entries_.fields.insert(new_entries_.fields.end(), {message.field(0), message.field(1)});
      break;
    case Kind::Arrive:
      if (auto all = gathering_.arrive(pod_index, message)) on_all_arrived(std::move(*all));
      break;
    case Kind::Fail:
      on_failure(decode_failure(message.field(0)));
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
      release();
      effects_.tell_operator({.milestone = Milestone::Met});
      break;
    case Barrier::Gather:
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

void Coordinator::release(Message for_pod_0) {
  if (!new_entries_.fields.empty()) effects_.broadcast(new_entries_);
  new_entries_.fields.clear();
  effects_.send(0, for_pod_0);
  for (size_t pod = 1; pod < members_.size(); ++pod) {
    effects_.send(static_cast<int>(pod), {Kind::Release});
  }
}

void Coordinator::on_verdict(Milestone milestone, Verdict verdict) {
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

void Coordinator::on_lost(int pod_index, const std::string& why) {
  const Member& member = *members_.at(pod_index);
  fail({.reason = Reason::PodLost,
        .message = fmt::format("the coordinator lost pod {}: {}", pod_index, why),
        .pod = member.pod_name,
        .node = member.node});
}

// When a rank dies, its peers' collectives can fail before its supervisor has reported it.
void Coordinator::on_failure(Failure failure) {
  if (failure.reason != Reason::CollectiveError) {
    fail(failure);
  } else if (!echo_) {
    echo_ = std::move(failure);
    effects_.wait_for_cause();
  }
}

void Coordinator::on_no_cause() { fail(*echo_); }

void Coordinator::fail(const Failure& failure) {
  if (state_ != State::Running) return;
  state_ = State::Ending;
  effects_.tell_operator({.milestone = Milestone::Failed, .failure = failure});
  effects_.broadcast({Kind::Fail, {encode(failure)}});
}

}  // namespace rankrun
