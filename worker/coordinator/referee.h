#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/coordinator/calls.h"

namespace rankrun::worker::coordinator {

// A wait gets a warning after this long.
inline constexpr int kLongWaitSeconds = 300;

// Judges a group's collectives by its ranks' standings: which ranks wait for which, which
// calls do not end, and whether the ranks agree on their calls. A second of waiting counts only if
// the ranks that could end it have reported in it, so late standings or a stopped process make no
// stall. It has no clock.
class Referee {
 public:
  Referee(int world_size, std::optional<int64_t> stall_timeout_seconds);

  // Throws SystemError if it names a rank outside the world.
  void take(Standing standing);

  // Once a second. Returns what fails the group: calls that differ, a wait that can never end, or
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

  // A lag, and for how long it has lasted.
  struct Wait {
    std::optional<Calls::Lag> lag;
    int64_t seconds = 0;
    std::map<int, int64_t> heard;  // Of the ranks that could end it: their standings so far.
  };

  // The members of one communicator.
  struct Team {
    Calls calls;
    Wait late;   // For ranks that have not come.
    Wait stuck;  // In a call that all have reached.
    int mismatched_ticks = 0;
  };
  using Waits = std::map<int, const Team*>;  // For late ranks, by the rank that waits.

  void count_second(Wait& wait, std::optional<Calls::Lag> lag) const;
  std::optional<Failure> endless_wait(const Waits& waits) const;
  std::optional<Failure> stall_past(int64_t seconds, const Waits& waits) const;
  std::optional<Failure> wait_past(int64_t seconds, const Waits& waits) const;
  std::string describe(const Team& team) const;

  std::optional<int64_t> stall_timeout_;
  std::vector<Rank> ranks_;
  std::map<std::string, Team> teams_;
  std::optional<Failure> long_wait_;
};

// Finds a rank whose work has ended while another waits for it in MPI, which would never notice.
class MpiWatch {
 public:
  void take(const MpiUse& use) { uses_[use.rank] = use; }

  // Once a second.
  std::optional<Failure> on_tick();

 private:
  std::map<int, MpiUse> uses_;
  int ticks_ = 0;
};

}  // namespace rankrun::worker::coordinator
