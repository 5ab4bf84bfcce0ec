#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "worker/coordinator/admission.h"
#include "worker/coordinator/relay.h"
#include "worker/protocol/link.h"

namespace rankrun::worker::coordinator {

// A supervisor's one connection to the coordinator. Messages come in the order in which they were
// sent, relayed ones too, except that Beat and End wait for none.
class Client {
 public:
  struct Callbacks {
    std::function<void()> on_welcome;
    std::function<void(const ToPod&)> on_message;
    net::Connection::OnClose on_close;  // With the cause of a refusal or a lost connection.
  };

  // A job of more than kRelayBranches pods needs `relay_address`, at which the others reach this.
  Client(net::EventLoop& loop, const std::string& endpoint, const Member& member,
         std::string ticket, Callbacks callbacks, const std::string& relay_address = {});

  void send(const FromPod& message) { connection_.send(frame<FromPod>(message)); }

  // Call it once a tick: for how many in a row nothing has come. Part of a message counts, since a
  // large one can take longer to arrive than a heartbeat may.
  int count_silence() { return ++silent_ticks_; }

 private:
  void receive(std::string_view& bytes);
  void on_welcome(const Welcome& welcome);
  void deliver();

  net::EventLoop& loop_;
  Callbacks callbacks_;
  bool is_welcome_ = false;
  int silent_ticks_ = 0;
  net::Listener listener_;
  std::optional<Relay> relay_;
  std::deque<ToMember> undelivered_;
  std::map<uint32_t, ToPod> relayed_;  // Those whose turn has not come, by number.
  net::Connection connection_;
};

}  // namespace rankrun::worker::coordinator
