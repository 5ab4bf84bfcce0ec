#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

// All that is done with ptrace. A thread is stopped only for as long as it takes to copy its stack,
// and by no signal.
namespace rankrun::worker::stacks {

struct Snapshot {
  user_regs_struct registers{};
  std::string stack;  // From the stack pointer up.
};

// None if the thread may not be traced, or does not stop within a second.
std::optional<Snapshot> take_snapshot(pid_t thread);

// Tells whether a thread has come to an address, by one of the processor's breakpoints. A thread
// that spins shows no other sign of having left a call and entered it again.
class Tripwire {
 public:
  Tripwire(pid_t thread, uint64_t address);
  Tripwire(const Tripwire&) = delete;
  Tripwire& operator=(const Tripwire&) = delete;
  ~Tripwire();

  // Of the moment at which it was set. None if it could not be.
  const std::optional<Snapshot>& snapshot() const { return snapshot_; }

  bool is_intact() const;

  struct State;

 private:
  const std::shared_ptr<State> state_;
  std::optional<Snapshot> snapshot_;
};

// For a process that is about to end, since a breakpoint without its tracer would kill the thread.
// A signal's handler may call it.
void clear_tripwires();

}  // namespace rankrun::worker::stacks
