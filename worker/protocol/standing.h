#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/protocol/rank_runs.h"

// What a rank tells the coordinator about its collectives, once a second.
namespace rankrun::worker::inline protocol {

// The same call, from call number `first` up to the next run's. Calls count from 1.
struct CallRun {
  int64_t first = 0;
  std::string call;

  bool operator==(const CallRun&) const = default;
};

// One rank's calls on one communicator. Messages from one rank to another count as one more.
struct Tally {
  std::string group;             // The same for all members, and for no other group.
  std::vector<RankRun> members;  // As ranks of the world. Only a group's first tally has them.
  bool is_messages = false;
  bool is_own = false;  // The worker's calls, after the function has returned. It may be late.
  int64_t count = 0;
  int64_t reached = 0;          // The last call that the rank's stream has come to,
  int64_t ended = 0;            // and the last that it has left behind.
  std::string digest;           // Of all calls so far.
  bool is_pending = false;      // The last call may not have completed.
  std::vector<CallRun> recent;  // The last few runs, oldest first.

  bool operator==(const Tally&) const = default;
};

enum class Activity {
  Computing,
  Waiting,   // In a collective, or for the stream.
  Returned,  // It calls no collective until all ranks have returned.
};

struct Standing {
  int rank = 0;
  Activity activity = Activity::Computing;
  std::vector<Tally> tallies;  // Those that have changed since its last standing.

  bool operator==(const Standing&) const = default;
};

}  // namespace rankrun::worker::inline protocol
