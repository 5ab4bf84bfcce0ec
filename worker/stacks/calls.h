#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "worker/stacks/unwinder.h"

// Which native calls wait for other ranks.
namespace rankrun::worker::stacks {

struct WaitingCall {
  enum class Kind {
    Sleeping,    // Its thread wakes only when a peer has done something.
    Polling,     // Its thread keeps running, or waking.
    Own,         // One of rankrun's collectives, which the referee times.
    Finalizing,  // The program's work is done.
  };

  Kind kind = Kind::Sleeping;
  size_t frame = 0;
  std::string name;

  bool is_timed() const { return kind == Kind::Sleeping || kind == Kind::Polling; }
};

std::optional<WaitingCall> waiting_call_in(const Frames& frames);

}  // namespace rankrun::worker::stacks
