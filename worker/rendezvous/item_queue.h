#pragma once

#include <deque>
#include <map>
#include <optional>

#include "operator/api/spec.h"
#include "worker/rendezvous/item_messages.h"

namespace rankrun {

// Which item a crew gets next, and whether a failed one is tried again.
class ItemQueue {
 public:
  ItemQueue(const Spec& spec, Recollection recollection);

  // An item for the crew, if any waits, and one more that is set aside for it. What is set aside
  // goes to any crew that finds nothing else.
  Turn take(int crew);

  // Decides the outcome's `tries` and `is_final`.
  void settle(ItemOutcome& outcome);

  // The try has ended through no fault of the item's.
  void put_back(int item) { again_.push_back(item); }

  // More than maxFailed have failed. Mismatches do not count here, so a suite of tests runs whole.
  bool is_hopeless() const { return failed_ > spec_.items->max_failed; }
  bool has_ended() const { return open_ == 0 || is_hopeless(); }

 private:
  std::optional<int> take_waiting();

  const Spec& spec_;
  Recollection known_;
  int open_;
  int failed_;
  int untried_ = 0;  // The first that this attempt has not handed out.
  std::deque<int> again_;
  std::map<int, int> set_aside_;  // By crew.
};

}  // namespace rankrun
