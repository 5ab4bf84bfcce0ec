#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "common/base/process.h"
#include "common/net/connection.h"
#include "worker/protocol/stacks.h"

namespace rankrun::worker::supervisor {

// The supervisor's end of lib/rankrun-stacks, which it starts when it is first needed. It must
// outlast the ranks that it has looked at.
class StackReader {
 public:
  using OnAnswer = std::function<void(const std::vector<Sighting>&)>;

  explicit StackReader(net::EventLoop& loop) : loop_(loop) {}

  // Always answers, with a sighting for each target, and within a few seconds.
  void look(const Look& look, OnAnswer on_answer);

  bool is_busy() const { return !questions_.empty(); }

 private:
  struct Question {
    size_t targets = 0;
    OnAnswer on_answer;
    net::EventLoop::Handle deadline;
  };

  void start();
  static void give_up(Question& question, const std::string& why);

  net::EventLoop& loop_;
  std::optional<Process> process_;
  std::optional<net::Connection> link_;
  std::deque<Question> questions_;
};

}  // namespace rankrun::worker::supervisor
