#include "worker/coordinator/item_queue.h"

#include <algorithm>

namespace rankrun::worker::coordinator {

ItemQueue::ItemQueue(const Rules& rules, Recollection recollection)
    : max_failed_(rules.items ? rules.items->max_failed : 0),
      backoff_limit_(rules.backoff_limit),
      known_(std::move(recollection)),
      open_(std::ranges::count(known_.states, ItemState::Open)),
      failed_(std::ranges::count(known_.states, ItemState::Failed)),
      oom_items_(rules.oom_items) {
  for (const auto& [item, tries] : oom_items_) {
    if (item < std::ssize(known_.states) && known_.states[item] == ItemState::Open)
      suspects_.push_back(item);
  }
}

std::vector<ItemOutcome> ItemQueue::take_spent() {
  std::vector<ItemOutcome> spent;
  std::erase_if(suspects_, [&](int item) {
    int& tries = known_.failed_tries[item];
    tries = std::max(tries, oom_items_.at(item));
    if (tries <= backoff_limit_) return false;
    --tries;  // settle() counts the last.
    const Failure failure{Reason::OutOfMemory, "its container ran out of memory: raise its limit"};
    spent.push_back({.item = item, .failure = failure});
    return true;
  });
  return spent;
}

void ItemQueue::put_back(int item) {
  if (item == suspect_out_) suspect_out_.reset();
  (oom_items_.contains(item) ? suspects_ : again_).push_back(item);
}

Turn ItemQueue::take(int group) {
  Turn turn{.lease = known_.lease};
  if (!suspect_out_ && !suspects_.empty()) {
    turn.item = suspect_out_ = suspects_.front();
    suspects_.pop_front();
    return turn;
  }
  if (const auto own = set_aside_.extract(group)) turn.item = own.mapped();
  if (!turn.item) turn.item = take_waiting();
  if (!turn.item && !set_aside_.empty())
    turn.item = set_aside_.extract(set_aside_.begin()).mapped();
  turn.next = take_waiting();
  if (turn.next) set_aside_[group] = *turn.next;
  return turn;
}

std::optional<int> ItemQueue::take_waiting() {
  if (!again_.empty()) {
    const int item = again_.front();
    again_.pop_front();
    return item;
  }
  while (untried_ < std::ssize(known_.states)) {
    const int item = untried_++;
    if (known_.states[item] == ItemState::Open && !oom_items_.contains(item)) return item;
  }
  return std::nullopt;
}

void ItemQueue::settle(ItemOutcome& outcome) {
  const std::optional<Failure>& failure = outcome.failure;
  outcome.tries = ++known_.failed_tries[outcome.item];
  outcome.is_final = !failure || !is_retryable(failure->reason) || outcome.tries > backoff_limit_;
  if (!outcome.is_final) return put_back(outcome.item);
  if (outcome.item == suspect_out_) suspect_out_.reset();
  known_.failed_tries.erase(outcome.item);
  --open_;
  if (failure && failure->reason != Reason::Mismatch) ++failed_;
}

}  // namespace rankrun::worker::coordinator
