#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "worker/coordinator/group.h"

namespace rankrun::worker::coordinator {

// Which item a group gets next, and whether a failed one is tried again. A job without items has
// one.
class ItemQueue {
 public:
  // Of the rules' `oom_items`, only one is out at a time. So the next container that
  // is killed shows which is the greedy one.
  ItemQueue(const Rules& rules, Recollection recollection);

  // The last tries of those that have taken a container's memory too often, to be settled.
  std::vector<ItemOutcome> take_spent();

  // An item for the group, if any waits, and one more that is set aside for it. What is set aside
  // goes to any group that finds nothing else.
  Turn take(int group);

  // Decides the outcome's `tries` and `is_final`.
  void settle(ItemOutcome& outcome);

  // The try has ended through no fault of the item's.
  void put_back(int item);

  // More than maxFailed have failed. Mismatches do not count here, so a suite of tests runs whole.
  bool is_hopeless() const { return failed_ > max_failed_; }
  bool has_ended() const { return open_ == 0 || is_hopeless(); }

 private:
  std::optional<int> take_waiting();

  const int max_failed_;
  const int backoff_limit_;
  Recollection known_;
  int open_;
  int failed_;
  int untried_ = 0;  // The first that this attempt has not handed out.
  std::deque<int> again_;
  std::map<int, int> oom_items_;
  std::deque<int> suspects_;  // Those of them that wait.
  std::optional<int> suspect_out_;
  std::map<int, int> set_aside_;  // By group.
};

}  // namespace rankrun::worker::coordinator
