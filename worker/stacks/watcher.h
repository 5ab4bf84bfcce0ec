#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/protocol/stacks.h"
#include "worker/stacks/calls.h"
#include "worker/stacks/proc.h"

namespace rankrun::worker::stacks {

// Follows one rank from look to look.
//
// To be seen in a collective twice proves nothing, since a rank with a slow peer is in one nearly
// always. So a wait counts only while its thread has provably not left the call: it has not run at
// all, or a tripwire at the call's return is intact. The rank's first thread must be that one, or
// idle.
class Watcher {
 public:
  Sighting look(const Target& target, bool wants_stack);

 private:
  using Clock = std::chrono::steady_clock;

  // A thread, since it was last seen to move on.
  struct Stay {
    Clock::time_point since;
    int64_t switches = -1;
    std::optional<Frames> frames;
    std::optional<WaitingCall> call;
    std::unique_ptr<Tripwire> tripwire;
  };

  void follow(const Thread& thread, bool must_read, bool may_stop);
  bool has_stayed(const Stay& stay, const Thread& thread) const;
  void set_tripwire(Stay& stay, pid_t thread);
  const Stay* longest_wait() const;
  void add_torch(Wait& wait, const std::string& folder);
  Stack stack_of(const std::vector<pid_t>& line, pid_t thread, bool has_crashed);

  pid_t process_ = 0;
  std::string program_;
  std::unique_ptr<Unwinder> unwinder_;
  std::map<pid_t, Stay> stays_;
  Clock::time_point looked_;
  Clock::time_point idle_since_;  // Of the first thread, as the next.
  double cpu_seconds_ = 0;
  std::string gpu_call_;
  Clock::time_point gpu_call_since_;
};

}  // namespace rankrun::worker::stacks
