#pragma once

#include <csignal>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <stop_token>
#include <thread>

namespace rankrun::inline base {

// Calls `task` with 0 to count - 1, on up to `threads` threads, of which the caller's is one. After
// an exception no more tasks start. That of the lowest number is rethrown, so that a lasting fault
// reads the same each time.
void on_threads(size_t threads, size_t count, const std::function<void(size_t)>& task);

// A thread that is started while this lives gets no signals. They are for the function's threads.
class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &own_);
  }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld() { ::pthread_sigmask(SIG_SETMASK, &own_, nullptr); }

 private:
  sigset_t own_{};
};

// Turns the first of these signals into a stop request, and a second one into another. Threads that
// start later inherit its signal mask, so make it before any.
class StopOnSignal {
 public:
  explicit StopOnSignal(std::initializer_list<int> signals);
  ~StopOnSignal();

  std::stop_token token() const { return first_.get_token(); }
  std::stop_token second_token() const { return second_.get_token(); }

 private:
  const int wakeup_;
  std::stop_source first_;
  std::stop_source second_;
  std::jthread thread_;
};

}  // namespace rankrun::inline base
