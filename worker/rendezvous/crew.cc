#include "worker/rendezvous/crew.h"

#include "worker/rendezvous/item_messages.h"

namespace rankrun {
namespace {

using namespace std::chrono_literals;

// How long to wait for another failure that this one may be the echo of. A function's error can be
// that of a framework's own collective.
std::chrono::milliseconds doubt_about(Reason reason) {
  if (reason == Reason::CollectiveError) return 1s;
  return reason == Reason::FunctionError ? 100ms : 0ms;
}

}  // namespace

Crew::Crew(const Spec& spec, int index, CoordinatorEffects& effects, Owner& owner)
    : spec_(spec), index_(index), effects_(effects), owner_(owner) {}

void Crew::on_message(int pod_index, const Message& message) {
  switch (message.kind) {
    case Kind::Put:
      new_entries_.fields.insert(new_entries_.fields.end(), {message.field(0), message.field(1)});
      break;
    case Kind::Standing:
      referee_.take(standing_of(message, crew_size(spec_)));
      break;
    case Kind::Blame:
      accuse(decode_failure(message.field(0)));
      break;
    case Kind::Arrive:
      if (auto all = gathering_.arrive(pod_index - first_pod_, message))
        on_all_arrived(std::move(*all));
      break;
    case Kind::Fail:
      on_failure({decode_failure(message.field(0)), pod_index});
      break;
    default:
      throw unexpected(message);
  }
}

void Crew::on_all_arrived(Message arrivals) {
  // A rank can run on after it has failed: MPI_Abort returns, and leaves the killing to us.
  if (echo_) return owner_.on_failure(index_, *echo_);
  const Barrier barrier = barrier_of(arrivals);
  if (barrier == Barrier::Plain) return release();
  if (barrier != Barrier::Gather) return owner_.on_barrier(index_, arrivals);
  if (const auto failure = referee_.final_verdict(spec_.items.has_value())) return accuse(*failure);
  arrivals.fields.erase(arrivals.fields.begin());
  release({Kind::Release, std::move(arrivals.fields)}, {Kind::Release});
}

void Crew::release(const Message& for_first_pod, const Message& for_others) {
  if (!new_entries_.fields.empty()) broadcast(new_entries_);
  new_entries_.fields.clear();
  for (int pod = 0; pod < pods(); ++pod)
    send(first_pod_ + pod, pod == 0 ? for_first_pod : for_others);
}

void Crew::send(int pod_index, const Message& message) {
  effects_.send(pod_index, spec_.items ? addressed(index_, message) : message);
}

void Crew::broadcast(const Message& message) {
  if (!spec_.items) return effects_.broadcast(message);
  for (int pod = 0; pod < pods(); ++pod) send(first_pod_ + pod, message);
}

void Crew::judge_collectives() {
  if (echo_) return;
  if (const auto failure = referee_.on_tick()) accuse(*failure);
}

std::optional<Blame> Crew::long_wait() const {
  return referee_.long_wait().transform(
      [this](const Failure& wait) { return Blame{wait, pod_of(wait.rank.value_or(0))}; });
}

// The rank's supervisor adds what only it knows, such as the rank's last output.
void Crew::accuse(const Failure& failure) {
  if (!failure.rank) return owner_.on_failure(index_, {failure});
  send(pod_of(*failure.rank), {Kind::Blame, {encode(failure)}});
}

// When a rank dies, its peers can fail before its supervisor has reported it.
void Crew::on_failure(Blame blame) {
  const std::chrono::milliseconds doubt = doubt_about(blame.failure.reason);
  if (doubt == 0ms || crew_size(spec_) == 1) {
    owner_.on_failure(index_, blame);
  } else if (!echo_ || doubt < doubt_about(echo_->failure.reason)) {
    echo_ = std::move(blame);
    effects_.wait_for_cause(index_, doubt);
  }
}

void Crew::on_no_cause() {
  if (echo_) owner_.on_failure(index_, *echo_);
}

}  // namespace rankrun
