#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "common/net/socket.h"

namespace rankrun::worker::supervisor {

// Lets one job's client reach a pod. The client comes by a port-forward, with TLS, and sends
// one line: {"secret": S, "group": G, "rank": R}. From then on the connection is that rank's
// stream. With the secret alone it carries the packets of client_link.h, a line each, and each end
// sends an empty line every few seconds. With {"secret": S, "files": true} it is joined to the next
// of the pod's processes that asks for a client:// URI.
class Gateway {
 public:
  // `listener` must outlive it. `on_abandoned` is called on a thread of the gateway's when the
  // client has closed that last connection, or is silent on it. Only pod 0 of a Python client
  // gives one.
  Gateway(const net::Listener& listener, std::string token, std::string secret_digest,
          std::function<void()> on_abandoned);
  ~Gateway();

  // For the job's ClientLink.
  int socket() const { return link_.first.get(); }

 private:
  using Place = std::pair<int, int>;  // A group, and a rank in it.

  struct Caller {
    std::jthread thread;
    bool has_ended = false;
  };

  class Shutter;

  void serve();
  void take_packet();
  bool take_orders();
  void admit(Fd socket);
  void carry(Fd socket);
  Fd stream_for(const std::string& line, const Fd& caller);
  Fd next_process(const Fd& caller) const;

  const net::Listener& listener_;
  const std::string token_;
  const std::string secret_digest_;
  const std::function<void()> on_abandoned_;
  const std::pair<Fd, Fd> link_;
  const Fd for_processes_;
  Fd control_;
  std::string unread_orders_;

  std::mutex mutex_;             // Guards all but the thread below.
  std::map<Place, Fd> streams_;  // That nobody has asked for yet.
  std::set<int> open_;           // The sockets in which a thread may wait.
  std::list<Caller> callers_;
  bool is_ending_ = false;
  std::jthread thread_;
};

}  // namespace rankrun::worker::supervisor
