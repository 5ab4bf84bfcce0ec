#include "worker/rendezvous/item_queue.h"

#include <algorithm>

namespace rankrun {

ItemQueue::ItemQueue(const Spec& spec, Recollection recollection)
    : spec_(spec),
      known_(std::move(recollection)),
      open_(std::ranges::count(known_.states, ItemState::Open)),
      failed_(std::ranges::count(known_.states, ItemState::Failed)) {}

Turn ItemQueue::take(int crew) {
  Turn turn{.lease = known_.lease};
  if (const auto own = set_aside_.extract(crew)) turn.item = own.mapped();
  if (!turn.item) turn.item = take_waiting();
  if (!turn.item && !set_aside_.empty())
    turn.item = set_aside_.extract(set_aside_.begin()).mapped();
  turn.next = take_waiting();
  if (turn.next) set_aside_[crew] = *turn.next;
  return turn;
}

std::optional<int> ItemQueue::take_waiting() {
  if (!again_.empty()) {
    const int item = again_.front();
    again_.pop_front();
    return item;
  }
  while (untried_ < std::ssize(known_.states)) {
    if (known_.states[untried_++] == ItemState::Open) return untried_ - 1;
  }
  return std::nullopt;
}

void ItemQueue::settle(ItemOutcome& outcome) {
  const std::optional<Failure>& failure = outcome.failure;
  outcome.tries = ++known_.failed_tries[outcome.item];
  outcome.is_final =
      !failure || !is_retryable(failure->reason) || outcome.tries > spec_.backoff_limit;
  if (!outcome.is_final) return put_back(outcome.item);
  known_.failed_tries.erase(outcome.item);
  --open_;
  if (failure && failure->reason != Reason::Mismatch) ++failed_;
}

}  // namespace rankrun
