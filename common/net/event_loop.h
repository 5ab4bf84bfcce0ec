#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "common/base/fd.h"
#include "common/net/http.h"

namespace rankrun::net {

// Runs callbacks for descriptors and timers on one thread, and sleeps when there are none. Only
// post() may be called from another thread.
class EventLoop {
 public:
  using Callback = std::function<void()>;
  using Clock = std::chrono::steady_clock;

  // Keeps a watch or timer alive. It may be dropped anywhere, in its own callback too, but before
  // the loop is destroyed and before its descriptor is closed.
  using Handle = std::shared_ptr<void>;

  EventLoop();

  // Calls back for as long as `fd` is readable or closed.
  [[nodiscard]] Handle watch(int fd, Callback callback);

  // Makes the watch on `fd` call back also while it is writable, or no longer.
  void want_writable(int fd, bool wanted);

  [[nodiscard]] Handle after(Clock::duration delay, Callback callback);

  void post(Callback callback);

  void run_until(const std::function<bool()>& done);

  // The same, but gives up after `limit`. Returns done().
  bool run_until(const std::function<bool()>& done, Clock::duration limit);

 private:
  void run_once();
  void run_posted();

  Fd epoll_;
  Fd wakeup_;
  std::map<int, std::shared_ptr<Callback>> watches_;
  std::map<std::pair<Clock::time_point, uint64_t>, Callback> timers_;
  uint64_t timers_made_ = 0;
  std::mutex posted_mutex_;
  std::vector<Callback> posted_;
  Handle wakeup_watch_;
};

// Calls back once a second, for as long as it lives.
class Ticker {
 public:
  Ticker(EventLoop& loop, EventLoop::Callback on_tick) : loop_(loop), on_tick_(std::move(on_tick)) {
    wind();
  }
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;

 private:
  void wind() {
    timer_ = loop_.after(std::chrono::seconds(1), [this] {
      wind();
      on_tick_();
    });
  }

  EventLoop& loop_;
  EventLoop::Callback on_tick_;
  EventLoop::Handle timer_;
};

// Delivers signals as events of a loop. Make it before any thread: it blocks them for good, and
// threads inherit that. It also ignores SIGPIPE, so that a closed pipe is an error to handle.
class Signals {
 public:
  Signals(EventLoop& loop, std::initializer_list<int> signals,
          std::function<void(int signal)> on_signal);

 private:
  Fd events_;
  EventLoop::Handle watch_;
};

}  // namespace rankrun::net
