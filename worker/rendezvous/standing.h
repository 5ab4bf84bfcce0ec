#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/rendezvous/message.h"

// What a rank tells the coordinator about its collectives, once a second.
namespace rankrun {

// The same call, from call number `first` up to the next run's. Calls count from 1.
struct CallRun {
  int64_t first = 0;
  std::string call;

  bool operator==(const CallRun&) const = default;
};

// One rank's calls in one group. Messages from one rank to another are a group of their own.
struct Tally {
  std::string group;         // The same for all members, and for no other group.
  std::vector<int> members;  // As ranks of the world. Only a group's first tally has them.
  bool is_messages = false;
  int64_t count = 0;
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

Message standing_message(const Standing& standing);

// Throws SystemError if the message is malformed, or names a rank outside the world.
Standing standing_of(const Message& message, int world_size);

}  // namespace rankrun
