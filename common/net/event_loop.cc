#include "common/net/event_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "common/base/error.h"

namespace rankrun::net {
namespace {

EventLoop::Handle on_drop(std::function<void()> action) {
  static char anything = 0;
  return {&anything, [action = std::move(action)](void*) { action(); }};
}

void control(const Fd& epoll, int operation, int fd, uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = fd}};
  checked(::epoll_ctl(epoll.get(), operation, fd, &event), "watch a descriptor");
}

}  // namespace

EventLoop::EventLoop()
    : epoll_(checked(::epoll_create1(EPOLL_CLOEXEC), "create an event loop")),
      wakeup_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event loop")),
      wakeup_watch_(watch(wakeup_.get(), [this] { run_posted(); })) {}

EventLoop::Handle EventLoop::watch(int fd, Callback callback) {
  control(epoll_, EPOLL_CTL_ADD, fd, EPOLLIN);
  watches_[fd] = std::make_shared<Callback>(std::move(callback));
  return on_drop([this, fd] {
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
    watches_.erase(fd);
  });
}

void EventLoop::want_writable(int fd, bool wanted) {
  control(epoll_, EPOLL_CTL_MOD, fd, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

EventLoop::Handle EventLoop::after(Clock::duration delay, Callback callback) {
  const std::pair key(Clock::now() + delay, timers_made_++);
  timers_.emplace(key, std::move(callback));
  return on_drop([this, key] { timers_.erase(key); });
}

void EventLoop::post(Callback callback) {
  const std::lock_guard lock(posted_mutex_);
  posted_.push_back(std::move(callback));
  ::eventfd_write(wakeup_.get(), 1);
}

void EventLoop::run_until(const std::function<bool()>& done) {
  while (!done()) run_once();
}

bool EventLoop::run_until(const std::function<bool()>& done, Clock::duration limit) {
  bool expired = false;
  const Handle timer = after(limit, [&] { expired = true; });
  run_until([&] { return expired || done(); });
  return done();
}

void EventLoop::run_once() {
  int timeout_ms = -1;
  if (!timers_.empty()) {
    const auto left = timers_.begin()->first.first - Clock::now();
    timeout_ms = static_cast<int>(std::clamp<int64_t>(
        std::chrono::ceil<std::chrono::milliseconds>(left).count(), 0, INT_MAX));
  }
  std::array<epoll_event, 256> events;
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms);
  if (count < 0 && errno != EINTR) checked(count, "wait for events");

  // A callback may drop any handle, so each is looked up only when its turn comes.
  for (int i = 0; i < count; ++i) {
    const auto found = watches_.find(events[i].data.fd);
    if (found == watches_.end()) continue;
    const std::shared_ptr<Callback> callback = found->second;
    (*callback)();
  }
  const auto now = Clock::now();
  while (!timers_.empty() && timers_.begin()->first.first <= now) {
    timers_.extract(timers_.begin()).mapped()();
  }
}

void EventLoop::run_posted() {
  std::vector<Callback> callbacks;
  {
    const std::lock_guard lock(posted_mutex_);
    eventfd_t count = 0;
    ::eventfd_read(wakeup_.get(), &count);
    callbacks.swap(posted_);
  }
  for (const Callback& callback : callbacks) callback();
}

Signals::Signals(EventLoop& loop, std::initializer_list<int> signals,
                 std::function<void(int signal)> on_signal) {
  std::signal(SIGPIPE, SIG_IGN);
  // Inherited as ignored, it would make children vanish without a status.
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  events_ = Fd(checked(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
  watch_ = loop.watch(events_.get(), [this, on_signal = std::move(on_signal)] {
    signalfd_siginfo event{};
    if (::read(events_.get(), &event, sizeof event) > 0) {
      on_signal(static_cast<int>(event.ssi_signo));
    }
  });
}

}  // namespace rankrun::net
