#include "operator/kube/work_queue.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>
#include <utility>

namespace rankrun::kube {

Delay Backoff::next() {
  thread_local std::minstd_rand random(std::random_device{}());
  const Delay base = std::exchange(next_, std::min(next_ * 2, longest_));
  return base + Delay(std::uniform_int_distribution<Delay::rep>(0, base.count() / 4)(random));
}

bool sleep_for(Delay delay, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, delay, [] { return false; });
  return !stop.stop_requested();
}

void WorkQueue::add(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  want(key);
}

std::optional<std::string> WorkQueue::take(const std::stop_token& stop) {
  const auto next_due = [this] {
    return timers_.empty() ? Clock::time_point::max() : timers_.begin()->first;
  };
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    while (next_due() <= Clock::now()) want(std::string(timers_.begin()->second));
    if (!ready_.empty()) {
      std::string key = std::move(ready_.front());
      ready_.pop_front();
      State& state = states_[key];
      state.wanted = false;
      state.taken = true;
      return key;
    }
    const Clock::time_point due = next_due();
    const auto news = [&] { return !ready_.empty() || next_due() < due; };
    if (timers_.empty()) {
      changed_.wait(lock, stop, news);  // A wait until max() overflows, and returns at once.
    } else {
      changed_.wait_until(lock, stop, due, news);
    }
  }
  return std::nullopt;
}

void WorkQueue::done(const std::string& key, std::optional<Delay> again) {
  const std::scoped_lock lock(mutex_);
  states_[key].backoff.reset();
  hand_back(key, again);
}

void WorkQueue::failed(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  hand_back(key, states_[key].backoff.next());
}

size_t WorkQueue::depth() const {
  const std::scoped_lock lock(mutex_);
  return ready_.size();
}

Clock::duration WorkQueue::longest_wait() const {
  const std::scoped_lock lock(mutex_);
  return ready_.empty() ? Clock::duration() : Clock::now() - states_.at(ready_.front()).wanted_at;
}

void WorkQueue::want(const std::string& key) {
  State& state = states_[key];
  if (const auto due = std::exchange(state.due, std::nullopt)) timers_.erase({*due, key});
  if (std::exchange(state.wanted, true)) return;
  state.wanted_at = Clock::now();
  if (state.taken) return;
  ready_.push_back(key);
  changed_.notify_one();
}

void WorkQueue::hand_back(const std::string& key, std::optional<Delay> again) {
  State& state = states_[key];
  state.taken = false;
  if (state.wanted) {
    ready_.push_back(key);
    changed_.notify_one();
  } else if (again) {
    state.due = Clock::now() + *again;
    const auto timer = timers_.emplace(*state.due, key).first;
    if (timer == timers_.begin()) changed_.notify_all();
  } else {
    states_.erase(key);
  }
}

}  // namespace rankrun::kube
