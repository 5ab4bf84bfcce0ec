#include "worker/supervisor/operator_line.h"

#include <algorithm>
#include <random>

#include "common/base/text.h"

namespace rankrun::worker::supervisor {

using namespace std::chrono_literals;

std::chrono::microseconds least_pause(int pod_count) { return std::max(pod_count, 10) * 500us; }

net::EventLoop::Clock::duration pause_for_next_attempt(net::EventLoop::Clock::time_point ended_at,
                                                       int pod_count) {
  const auto waited = net::EventLoop::Clock::now() - ended_at;
  return least_pause(pod_count) + std::min<net::EventLoop::Clock::duration>(waited, 1s);
}

OperatorLine::OperatorLine(net::EventLoop& loop, link::Client client, int pod_count)
    : loop_(loop),
      client_(std::move(client)),
      least_pause_(least_pause(pod_count)),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void OperatorLine::locate(LocateRequest request, std::function<void(const Location&)> on_answer) {
  ask([this, request = std::move(request),
       on_answer = std::move(on_answer)]() -> net::EventLoop::Callback {
    const Location location = client_.locate(request);
    if (location.verdict == Verdict::Wait) return nullptr;
    return [on_answer, location] { on_answer(location); };
  });
}

void OperatorLine::advance(Progress progress, std::function<void(Verdict)> on_answer) {
  ask([this, progress = std::move(progress),
       on_answer = std::move(on_answer)]() -> net::EventLoop::Callback {
    const Verdict verdict = client_.advance(progress);
    if (verdict == Verdict::Wait) return nullptr;
    return [on_answer, verdict] { on_answer(verdict); };
  });
}

std::optional<Location> OperatorLine::await(LocateRequest request,
                                            const std::function<bool()>& is_leaving) {
  const auto answer = std::make_shared<std::optional<Location>>();
  locate(std::move(request), [answer](const Location& location) { *answer = location; });
  loop_.run_until([&] { return answer->has_value() || is_leaving(); });
  if (is_leaving()) return std::nullopt;
  if ((*answer)->verdict == Verdict::Proceed) return *answer;
  say("stopping: {}", (*answer)->explanation);
  return std::nullopt;
}

void OperatorLine::hurry() {
  const std::lock_guard lock(mutex_);
  is_hurried_ = true;
  changed_.notify_one();
}

void OperatorLine::ask(Question question) {
  const std::lock_guard lock(mutex_);
  questions_.push_back(std::move(question));
  changed_.notify_one();
}

void OperatorLine::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !questions_.empty(); })) {
    const Question question = std::move(questions_.front());
    questions_.pop_front();
    lock.unlock();
    insist(question, stop);
    lock.lock();
  }
}

void OperatorLine::insist(const Question& question, const std::stop_token& stop) {
  auto start = net::EventLoop::Clock::now();
  std::minstd_rand random(std::random_device{}());
  std::string last_trouble;
  while (!stop.stop_requested()) {
    try {
      if (net::EventLoop::Callback answer = question()) return deliver(std::move(answer));
    } catch (...) {
      const Error error = current_error();
      if (error.reason() == Reason::AccessDenied) return deliver([error] { throw Error(error); });
      if (std::exchange(last_trouble, error.what()) != error.what()) {
        say("{}; trying again", error.what());
      }
    }
    // The pause grows with the wait, so it adds at most a twentieth to it.
    const Seconds waited = net::EventLoop::Clock::now() - start;
    const Seconds pause = std::max(least_pause_, std::min<Seconds>(waited / 20, 2s));
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, pause * std::uniform_real_distribution(0.5, 1.0)(random),
                      [this] { return is_hurried_; });
    if (std::exchange(is_hurried_, false)) start = net::EventLoop::Clock::now();
  }
}

void OperatorLine::deliver(net::EventLoop::Callback answer) {
  loop_.post([alive = std::weak_ptr(alive_), answer = std::move(answer)] {
    if (!alive.expired()) answer();
  });
}

}  // namespace rankrun::worker::supervisor
