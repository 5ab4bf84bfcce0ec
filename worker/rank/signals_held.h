#pragma once

#include <csignal>

namespace rankrun {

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

}  // namespace rankrun
