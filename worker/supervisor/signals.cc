#include "worker/supervisor/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "operator/base/error.h"

namespace rankrun {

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

}  // namespace rankrun
