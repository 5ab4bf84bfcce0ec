#include "worker/rank/crash.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "common/net/local_socket.h"
#include "worker/protocol/requests.h"

namespace rankrun::worker::rank {
namespace {

constexpr std::array kCrashSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
constexpr int kReadingMilliseconds = 10'000;

struct {
  pid_t process = 0;
  std::string folder;
  std::array<struct sigaction, NSIG> earlier{};
  std::array<char, 64 << 10> stack{};  // For when the first thread has used up its own.
} crashes;

void on_crash(int signal, siginfo_t* cause, void* /*context*/) {
  const auto thread = static_cast<pid_t>(::syscall(SYS_gettid));
  if (::getpid() == crashes.process) {
    std::array<char, 32> line{};
    const size_t size =
        fmt::format_to_n(line.data(), line.size(), "{}{}\n", request::kCrash, thread).size;
    const Fd socket = net::connect_in(crashes.folder.c_str());
    pollfd answer{socket.get(), POLLIN};
    if (::send(socket.get(), line.data(), size, MSG_NOSIGNAL) > 0) {
      TEMP_FAILURE_RETRY(::poll(&answer, 1, kReadingMilliseconds));
    }
  }
  ::sigaction(signal, &crashes.earlier[signal], nullptr);
  // A fault comes again by itself.
  if (cause->si_code <= 0) ::raise(signal);
}

}  // namespace

void allow_reading() {
  if (const char* supervisor = std::getenv(kSupervisorVariable)) {
    ::prctl(PR_SET_PTRACER, std::strtoul(supervisor, nullptr, 10));
  }
}

void catch_crashes() {
  crashes.process = ::getpid();
  crashes.folder = std::getenv(kRankFolderVariable);
  const stack_t stack{.ss_sp = crashes.stack.data(), .ss_size = crashes.stack.size()};
  ::sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : kCrashSignals) ::sigaction(signal, &action, &crashes.earlier[signal]);
}

}  // namespace rankrun::worker::rank
