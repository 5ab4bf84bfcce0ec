#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/coordinator/callers.h"
#include "worker/protocol/messages.h"

// A large message for many pods, such as all of their addresses, goes down a tree of them. Nobody
// then sends more than a few copies, however many pods there are.
namespace rankrun::worker::coordinator {

inline constexpr int kRelayBranches = 8;

// Whether the tree is worth its connections.
bool needs_relay(int pods, size_t message_bytes);

struct Recipient {
  int pod_index = 0;
  std::string endpoint;
};

// A connection between relays carries a frame with this, and one with the ToPod. Any byte answers.
struct Route {
  uint32_t number = 0;
  std::vector<Recipient> onward;
};

// Sends a message down the branches.
class Courier {
 public:
  using OnUnreached = std::function<void(const Unreached&)>;

  Courier(net::EventLoop& loop, std::string key, OnUnreached on_unreached)
      : loop_(loop), key_(std::move(key)), on_unreached_(std::move(on_unreached)) {}

  // It calls back only later, from the loop.
  void send(uint32_t number, std::span<const Recipient> recipients,
            const std::shared_ptr<const std::string>& frame);

 private:
  struct Trip {
    std::optional<net::Connection> connection;
    net::EventLoop::Handle failure;
  };

  net::EventLoop& loop_;
  const std::string key_;
  const OnUnreached on_unreached_;
  std::list<Trip> trips_;
};

// A pod's place in the tree: it passes each message on, and takes it.
class Relay {
 public:
  using OnMessage = std::function<void(uint32_t number, std::string_view content)>;

  // `listener` must outlive it.
  Relay(net::EventLoop& loop, const net::Listener& listener, const std::string& key,
        OnMessage on_message, Courier::OnUnreached on_unreached);

 private:
  void read(Callers::Caller caller, std::string_view& bytes);

  const OnMessage on_message_;
  Courier courier_;
  Callers callers_;
};

}  // namespace rankrun::worker::coordinator
