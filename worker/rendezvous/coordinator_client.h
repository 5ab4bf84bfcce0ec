#pragma once

#include <functional>
#include <string>

#include "worker/rendezvous/connection.h"
#include "worker/rendezvous/handshake.h"

namespace rankrun {

// A supervisor's one connection to the coordinator.
class CoordinatorClient {
 public:
  // Connects and answers the challenge. `on_message` gets Welcome and all that follows it;
  // `on_close` gets the cause of a refusal or a lost connection.
  CoordinatorClient(EventLoop& loop, const std::string& endpoint, Member member, std::string token,
                    std::string ticket, std::function<void(const Message&)> on_message,
                    Connection::OnClose on_close);

  void send(const Message& message) { connection_.send(message); }

 private:
  void receive(const Message& message);

  Member member_;
  std::string token_;
  std::string ticket_;
  std::function<void(const Message&)> on_message_;
  Connection connection_;
};

}  // namespace rankrun
