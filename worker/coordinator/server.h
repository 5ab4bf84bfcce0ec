#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "worker/coordinator/coordinator.h"
#include "worker/coordinator/relay.h"

namespace rankrun::worker::coordinator {

// Serves one attempt's Coordinator to the supervisors that pass the handshake. Until it has passed,
// a connection gets little memory and little time.
class Server final : private Effects {
 public:
  // Tells the operator, in order, and calls back on the loop with an answer other than Wait.
  using TellOperator = std::function<void(Progress, std::function<void(Verdict)>)>;

  // `listener` must outlive the server, and the server the callbacks of `tell`.
  Server(net::EventLoop& loop, const net::Listener& listener, Rules rules, Admission admission,
         TellOperator tell);

  Coordinator& coordinator() { return coordinator_; }

 private:
  struct Pod {
    net::Connection* connection = nullptr;  // Once it has joined.
    std::string relay_endpoint;
    ByteCounts bytes;
  };

  void read(Callers::Caller caller, std::string_view& bytes);
  void admit(Callers::Caller caller, const Hello& hello);

  void send(PodRange pods, const ToPod& message) override;
  void tell_operator(Progress progress) override;
  void wait_for_cause(int group, std::chrono::milliseconds time) override;

  net::EventLoop& loop_;
  Admission admission_;
  TellOperator tell_;
  Coordinator coordinator_;
  std::vector<Pod> pods_;
  Courier courier_;
  uint32_t relayed_ = 0;  // How many messages have been.
  Callers callers_;
  std::map<int, net::EventLoop::Handle> cause_timers_;  // By group.
};

}  // namespace rankrun::worker::coordinator
