#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/coordinator/coordinator.h"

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
  struct Peer {
    std::optional<int> pod_index;  // Set by the handshake.
    std::unique_ptr<net::Connection> connection;
    net::EventLoop::Handle deadline;
    ByteCounts bytes;
  };
  using Peers = std::list<Peer>;

  void greet(Fd socket);
  void read(Peers::iterator peer, std::string_view& bytes);
  void admit(Peers::iterator peer, const Hello& hello);

  void send(PodRange pods, const ToPod& message) override;
  void tell_operator(Progress progress) override;
  void wait_for_cause(int group, std::chrono::milliseconds time) override;

  net::EventLoop& loop_;
  Admission admission_;
  TellOperator tell_;
  Coordinator coordinator_;
  Peers strangers_;  // Oldest first.
  Peers members_;
  std::vector<net::Connection*> by_pod_;
  net::EventLoop::Handle accepting_;
  std::map<int, net::EventLoop::Handle> cause_timers_;  // By group.
};

}  // namespace rankrun::worker::coordinator
