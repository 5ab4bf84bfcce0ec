#include "worker/stacks/tracer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <future>
#include <thread>

#include <fmt/format.h>

#include "common/base/fd.h"

namespace rankrun::worker::stacks {

struct Tripwire::State {
  std::promise<std::optional<Snapshot>> snapshot;
  std::atomic<bool> is_wanted = true;
  std::atomic<bool> is_over = false;
};

namespace {

constexpr size_t kStackBytes = 256 << 10;
constexpr int kPauseMilliseconds = 2;
constexpr int kBreakpointCode =
    4;  // TRAP_HWBKPT, which the oldest C library that we build for lacks.
constexpr int kAddressRegister = 0;
constexpr int kStatusRegister = 6;
constexpr int kControlRegister = 7;

std::atomic<bool> is_ending = false;
std::atomic<int> tracees = 0;

// Only the thread that has made it may use it.
class Tracee {
 public:
  explicit Tracee(pid_t thread) : thread_(thread) {
    ++tracees;
    is_traced_ = ::ptrace(PTRACE_SEIZE, thread_, 0, 0) == 0;
    stop();
  }
  Tracee(const Tracee&) = delete;
  Tracee& operator=(const Tracee&) = delete;

  ~Tracee() {
    stop();
    if (has_breakpoint_) clear_breakpoint();
    // That fails only for a thread that is being killed, whose parent would wait for us.
    if (is_traced_ && ::ptrace(PTRACE_DETACH, thread_, 0, signal_) < 0) await(0);
    --tracees;
  }

  std::optional<Snapshot> snapshot() const {
    Snapshot snapshot{.stack = std::string(kStackBytes, '\0')};
    if (::ptrace(PTRACE_GETREGS, thread_, 0, &snapshot.registers) < 0) return std::nullopt;
    const Fd memory(::open(fmt::format("/proc/{}/mem", thread_).c_str(), O_RDONLY | O_CLOEXEC));
    const ssize_t count = ::pread(memory.get(), snapshot.stack.data(), kStackBytes,
                                  static_cast<off_t>(snapshot.registers.rsp));
    snapshot.stack.resize(std::max<ssize_t>(count, 0));
    return snapshot;
  }

  bool set_breakpoint(uint64_t address) {
    has_breakpoint_ =
        poke(kAddressRegister, address) && poke(kStatusRegister, 0) && poke(kControlRegister, 1);
    return has_breakpoint_;
  }

  // Lets it run until it comes to the breakpoint, is stopped or ends, or nobody cares any more.
  void run_while(const std::atomic<bool>& is_wanted) {
    for (resume(); is_traced_ && is_wanted && !is_ending;) {
      if (!await(WNOHANG)) {
        ::poll(nullptr, 0, kPauseMilliseconds);
      } else if (signal_ != 0) {
        resume();
      } else {
        return;
      }
    }
  }

 private:
  static size_t place_of(int number) {
    return offsetof(user, u_debugreg) + (number * sizeof(long));
  }

  bool poke(int number, uint64_t value) const {
    return ::ptrace(PTRACE_POKEUSER, thread_, place_of(number), value) == 0;
  }

  void stop() {
    if (!is_traced_ || is_stopped_) return;
    ::ptrace(PTRACE_INTERRUPT, thread_, 0, 0);
    await(0);
  }

  void resume() {
    ::ptrace(PTRACE_CONT, thread_, 0, std::exchange(signal_, 0));
    is_stopped_ = false;
  }

  // Whether it has stopped or ended.
  bool await(int options) {
    int status = 0;
    const pid_t changed = TEMP_FAILURE_RETRY(::waitpid(thread_, &status, options | __WALL));
    if (changed == 0) return false;
    is_traced_ = is_stopped_ = changed > 0 && WIFSTOPPED(status);
    if (!is_stopped_ || status >> 16 == PTRACE_EVENT_STOP) return true;
    siginfo_t cause{};
    ::ptrace(PTRACE_GETSIGINFO, thread_, 0, &cause);
    const bool is_ours =
        has_breakpoint_ && cause.si_signo == SIGTRAP && cause.si_code == kBreakpointCode;
    has_tripped_ |= is_ours;
    signal_ = is_ours ? 0 : WSTOPSIG(status);
    return true;
  }

  // It may have been hit as the thread was stopped, with its SIGTRAP still to come.
  void clear_breakpoint() {
    if (!poke(kControlRegister, 0)) return;
    const long status = ::ptrace(PTRACE_PEEKUSER, thread_, place_of(kStatusRegister), 0);
    while ((status & 1) != 0 && is_traced_ && !has_tripped_) {
      resume();
      await(0);
    }
  }

  const pid_t thread_;
  int signal_ = 0;  // The thread's own, which it is still to get.
  bool is_traced_ = false;
  bool is_stopped_ = false;
  bool has_breakpoint_ = false;
  bool has_tripped_ = false;
};

// On a thread of its own, which a tracee in a driver may hold up for good.
std::optional<Snapshot> trace(pid_t thread, uint64_t address,
                              const std::shared_ptr<Tripwire::State>& state) {
  auto snapshot = state->snapshot.get_future();
  std::thread([=] {
    std::optional<Snapshot> taken;
    bool is_set = false;
    {
      Tracee tracee(thread);
      taken = tracee.snapshot();
      is_set = taken && address != 0 && tracee.set_breakpoint(address);
      if (is_set) {
        state->snapshot.set_value(taken);
        tracee.run_while(state->is_wanted);
      }
    }
    state->is_over = true;
    if (!is_set) state->snapshot.set_value(address == 0 ? std::move(taken) : std::nullopt);
  }).detach();
  if (snapshot.wait_for(std::chrono::seconds(1)) != std::future_status::ready) return std::nullopt;
  return snapshot.get();
}

void pause_while(const auto& condition) {
  for (int pauses = 0; pauses < 250 && condition(); ++pauses)
    ::poll(nullptr, 0, kPauseMilliseconds);
}

}  // namespace

std::optional<Snapshot> take_snapshot(pid_t thread) {
  return trace(thread, 0, std::make_shared<Tripwire::State>());
}

Tripwire::Tripwire(pid_t thread, uint64_t address)
    : state_(std::make_shared<State>()), snapshot_(trace(thread, address, state_)) {}

Tripwire::~Tripwire() {
  state_->is_wanted = false;
  pause_while([this] { return is_intact(); });
}

bool Tripwire::is_intact() const { return snapshot_ && !state_->is_over; }

void clear_tripwires() {
  is_ending = true;
  pause_while([] { return tracees > 0; });
}

}  // namespace rankrun::worker::stacks
