#include "common/base/threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace rankrun::inline base {

void on_threads(size_t threads, size_t count, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  size_t failed = count;
  std::exception_ptr failure;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (index < failed) failure = std::current_exception();
        failed = std::min(failed, index);
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min(count, threads)) helpers.emplace_back(work);
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

StopOnSignal::StopOnSignal(std::initializer_list<int> signals) : wakeup_(*signals.begin()) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  thread_ = std::jthread([this, set](const std::stop_token& done) {
    for (int received = 0; ::sigwait(&set, &received) == 0 && !done.stop_requested();) {
      if (!first_.request_stop()) second_.request_stop();
    }
  });
}

StopOnSignal::~StopOnSignal() {
  thread_.request_stop();
  ::pthread_kill(thread_.native_handle(), wakeup_);
}

}  // namespace rankrun::inline base
