#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "common/link/link.h"
#include "common/net/event_loop.h"

namespace rankrun::worker::supervisor {

// Asks the operator from a thread of its own, one request after another, each until the answer is
// not Wait. An operator that is away therefore delays only what needs its answer. Answers come on
// the loop, and none comes after the line is destroyed. If the operator refuses the token, the loop
// throws AccessDenied.
class OperatorLine {
 public:
  // The more pods a job has, the less often each of them asks.
  OperatorLine(net::EventLoop& loop, link::Client client, int pod_count);

  void locate(LocateRequest request, std::function<void(const Location&)> on_answer);
  void advance(Progress progress, std::function<void(Verdict)> on_answer);

  // Runs the loop until locate() is answered. None if the pod is to end, of which it says why.
  std::optional<Location> await(LocateRequest request, const std::function<bool()>& is_leaving);

  // The question that is under way is asked again at once, and then as if it were new.
  void hurry();

 private:
  // Asks once. Returns what to do on the loop, or nothing to be asked again.
  using Question = std::function<net::EventLoop::Callback()>;

  void ask(Question question);
  void serve(const std::stop_token& stop);
  void insist(const Question& question, const std::stop_token& stop);
  void deliver(net::EventLoop::Callback answer);

  net::EventLoop& loop_;
  const link::Client client_;
  const Seconds least_pause_;
  const std::shared_ptr<void> alive_ = std::make_shared<char>();
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool is_hurried_ = false;
  std::deque<Question> questions_;
  std::jthread thread_;
};

// Between two questions of one pod.
std::chrono::microseconds least_pause(int pod_count);

// Before a pod asks again, when the operator does not know yet that its attempt has ended.
net::EventLoop::Clock::duration pause_for_next_attempt(net::EventLoop::Clock::time_point ended_at,
                                                       int pod_count);

}  // namespace rankrun::worker::supervisor
