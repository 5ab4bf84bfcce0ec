#pragma once

#include <list>
#include <memory>

#include "common/net/connection.h"
#include "common/net/socket.h"
#include "worker/coordinator/coordinator.h"

namespace rankrun::worker::supervisor {

// Serves `kubectl rankrun stacks`, which comes by a port-forward to pod 0's loopback, at the number
// of the coordinator's port. A connection gets one line of JSON.
class StacksPort {
 public:
  // The last two must outlive it.
  StacksPort(net::EventLoop& loop, const net::Listener& listener,
             coordinator::Coordinator& coordinator);

 private:
  void accept();

  net::EventLoop& loop_;
  const net::Listener& listener_;
  coordinator::Coordinator& coordinator_;
  std::list<std::shared_ptr<net::Connection>> callers_;
  net::EventLoop::Handle watch_;
};

}  // namespace rankrun::worker::supervisor
