#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

namespace rankrun::kube {

using Clock = std::chrono::steady_clock;
using Delay = std::chrono::milliseconds;

// Delays that double from `first` to `longest`, each lengthened by up to a quarter at random.
class Backoff {
 public:
  Backoff(Delay first, Delay longest) : first_(first), longest_(longest), next_(first) {}

  Delay next();
  void reset() { next_ = first_; }

 private:
  Delay first_;
  Delay longest_;
  Delay next_;
};

// Sleeps. False if a stop was requested before or during the sleep.
bool sleep_for(Delay delay, const std::stop_token& stop);

// Keys that need work, first come first served. A key waits in the queue at most once, and is with
// at most one thread: added while it is taken, it joins the back when that thread is done.
// Thread-safe.
class WorkQueue {
 public:
  void add(const std::string& key);

  // Waits for a key, to be handed back with done() or failed(). Empty once `stop` is requested.
  std::optional<std::string> take(const std::stop_token& stop);

  // The key comes up again after `again`, if given, or when it is added.
  void done(const std::string& key, std::optional<Delay> again = std::nullopt);

  // The key comes up again after a delay that grows with each failure in a row, or when added.
  void failed(const std::string& key);

  // Keys that are waiting for a thread.
  size_t depth() const;

  // How long the first of them has waited.
  Clock::duration longest_wait() const;

 private:
  struct State {
    bool wanted = false;  // In ready_, unless it is taken.
    bool taken = false;
    std::optional<Clock::time_point> due;  // In timers_.
    Clock::time_point wanted_at;
    Backoff backoff{Delay(10), Delay(15'000)};
  };

  void want(const std::string& key);
  void hand_back(const std::string& key, std::optional<Delay> again);

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, State> states_;
  std::deque<std::string> ready_;
  std::set<std::pair<Clock::time_point, std::string>> timers_;
};

}  // namespace rankrun::kube
