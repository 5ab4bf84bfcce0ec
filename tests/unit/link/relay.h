#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "common/net/connection.h"
#include "common/net/socket.h"

namespace rankrun::net {

// Carries connections from a port on loopback to `target`, on a thread of its own, and records
// them.
class Relay {
 public:
  struct Recording {
    std::string from_clients;
    std::string from_server;
  };

  explicit Relay(std::string target) : target_(std::move(target)) {}

  const std::string& endpoint() const { return listener_.endpoint; }

  Recording recording() const {
    const std::lock_guard lock(mutex_);
    return recording_;
  }

  // Flips a bit of the byte at this place in `from_server`, when it passes.
  void damage(size_t place) {
    const std::lock_guard lock(mutex_);
    damaged_place_ = place;
  }

 private:
  using End = std::optional<Connection>;

  void open(End& end, Fd socket, End& other, std::string& heard) {
    const auto pass = [this, &other, &heard](std::string_view& bytes) {
      const std::lock_guard lock(mutex_);
      const size_t start = heard.size();
      heard += std::exchange(bytes, {});
      if (&heard == &recording_.from_server && damaged_place_ < heard.size()) {
        heard[std::exchange(damaged_place_, SIZE_MAX)] ^= 1;
      }
      if (other) other->send(heard.substr(start));
    };
    end.emplace(loop_, std::move(socket), pass, [&other](const std::string&) { other.reset(); });
  }

  const std::string target_;
  const Listener listener_ = listen_on("127.0.0.1");
  mutable std::mutex mutex_;
  Recording recording_;
  size_t damaged_place_ = SIZE_MAX;
  EventLoop loop_;
  std::deque<End> ends_;
  const EventLoop::Handle accepting_ = loop_.watch(listener_.socket.get(), [this] {
    End& client = ends_.emplace_back();
    End& server = ends_.emplace_back();
    open(client, accept_from(listener_), server, recording_.from_clients);
    open(server, connect_to(target_), client, recording_.from_server);
  });
  const std::jthread thread_{[this](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] { loop_.post([] {}); });
    loop_.run_until([&] { return stop.stop_requested(); });
  }};
};

}  // namespace rankrun::net
