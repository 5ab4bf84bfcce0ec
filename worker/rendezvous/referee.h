#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/rendezvous/group_calls.h"

namespace rankrun {

// A wait for a rank gets a warning after this long.
inline constexpr int kLongWaitSeconds = 300;

// Judges an attempt's collectives by its ranks' standings: which ranks wait for which, and whether
// they agree on their calls. A second of waiting counts only if the absent ranks have reported in
// it, so a slow network or a stopped process makes no stall. It has no clock.
class Referee {
 public:
  Referee(int world_size, std::optional<int64_t> stall_timeout_seconds);

  void take(Standing standing);

  // Once a second. Returns what ends the attempt: calls that differ, a wait that can never end, or
  // one past the timeout.
  std::optional<Failure> on_tick();

  // The wait that had lasted kLongWaitSeconds at the last tick, if any had.
  const std::optional<Failure>& long_wait() const { return long_wait_; }

  // Once all ranks have returned: whether they made the same calls. If they are to go on to
  // another item, every message must have been received too.
  std::optional<Failure> final_verdict(bool goes_on = false) const;

 private:
  struct Rank {
    Activity activity = Activity::Computing;
    int64_t standings = 0;
    int64_t unchanged = 0;  // How many of the last standings had no news.
  };

  struct Group {
    GroupCalls calls;
    std::optional<GroupCalls::Lag> lag;
    int64_t seconds = 0;           // Of the lag.
    std::map<int, int64_t> heard;  // Each absent rank's standings when `seconds` last changed.
    int mismatched_ticks = 0;
  };
  using Waits = std::map<int, const Group*>;  // By the rank that waits.

  void time_lag(Group& group) const;
  std::optional<Failure> endless_wait(const Waits& waits) const;
  std::optional<Failure> wait_past(int64_t seconds, const Waits& waits) const;
  std::string describe(const Group& group) const;

  std::optional<int64_t> stall_timeout_;
  std::vector<Rank> ranks_;
  std::map<std::string, Group> groups_;
  std::optional<Failure> long_wait_;
};

}  // namespace rankrun
