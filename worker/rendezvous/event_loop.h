#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "operator/base/fd.h"

namespace rankrun {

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

}  // namespace rankrun
