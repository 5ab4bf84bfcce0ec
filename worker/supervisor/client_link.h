#pragma once

#include <functional>

#include "common/net/event_loop.h"
#include "worker/protocol/messages.h"

namespace rankrun::worker::supervisor {

// A pod's link to the Python client of its job: a SOCK_SEQPACKET socket, with JSON in each packet.
//
//   From any pod   {"group": G, "rank": R}, with the client's end of a stream to that rank
//   From pod 0     {"met": G}, {"ended": G, "failure": F} and {"output": TEXT}
//                  {"stacks": N, "text": TEXT}
//   To pod 0       {"start": G} and {"stop": G}
//                  {"stacks": N}, with "group": G for only that one
//
// Group 0 starts by itself. The client may start a group that is new or has ended.
class ClientLink {
 public:
  // It does not own the socket.
  ClientLink(net::EventLoop& loop, int socket, std::function<void(const FromPod&)> on_order);

  // Returns the rank's end.
  Fd attach(const Placement& placement) const;

  void tell(const ToClient& news) const;

 private:
  void receive();

  const int socket_;
  const std::function<void(const FromPod&)> on_order_;
  net::EventLoop::Handle watch_;
};

}  // namespace rankrun::worker::supervisor
