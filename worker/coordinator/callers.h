#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/net/connection.h"
#include "common/net/socket.h"
#include "common/net/tls.h"

namespace rankrun::worker::coordinator {

// The TLS connections that come to a listener. Until one is admitted as a pod's, it gets little
// time, and newer ones may push it out.
class Callers {
 public:
  struct Entry {
    std::optional<int> pod_index;
    std::unique_ptr<net::Connection> connection;
    net::EventLoop::Handle deadline;
  };
  using Caller = std::list<Entry>::iterator;

  struct Callbacks {
    std::function<void(Caller, std::string_view& bytes)> read;
    std::function<void(Caller, const std::string& why)> on_lost;  // Only if it was admitted.
  };

  // As many as `pods` may be calling at once. `listener` must outlive this.
  Callers(net::EventLoop& loop, const net::Listener& listener, net::KeyOf key_of, size_t pods,
          Callbacks callbacks);

  void admit(Caller caller, int pod_index);
  void forget(Caller admitted) { admitted_.erase(admitted); }

 private:
  void greet(Fd socket);

  net::EventLoop& loop_;
  const net::KeyOf key_of_;
  const size_t most_strangers_;
  const Callbacks callbacks_;
  std::list<Entry> strangers_;  // Oldest first.
  std::list<Entry> admitted_;
  net::EventLoop::Handle accepting_;
};

}  // namespace rankrun::worker::coordinator
