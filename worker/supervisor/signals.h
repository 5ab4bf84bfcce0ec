#pragma once

#include <functional>
#include <initializer_list>

#include "operator/base/fd.h"
#include "worker/rendezvous/event_loop.h"

namespace rankrun {

// Delivers signals as events of a loop. Make it before any thread: it blocks them for good, and
// threads inherit that. It also ignores SIGPIPE, so that a closed pipe is an error to handle.
class Signals {
 public:
  Signals(EventLoop& loop, std::initializer_list<int> signals,
          std::function<void(int signal)> on_signal);

 private:
  Fd events_;
  EventLoop::Handle watch_;
};

}  // namespace rankrun
