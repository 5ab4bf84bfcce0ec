#include "worker/rank/processes.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <ranges>
#include <thread>
#include <vector>

namespace rankrun::worker::rank {
namespace {

constexpr int kStoppedTicks = 10;

std::string signal_name(int signal) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
       "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
       "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "IO",   "PWR",  "SYS"});
  if (std::cmp_greater(signal, kNames.size())) return fmt::format("SIG{}", signal);
  return fmt::format("SIG{}", kNames.at(signal - 1));
}

bool is_executable(const std::string& path) {
  std::error_code ignored;
  return ::access(path.c_str(), X_OK) == 0 && !std::filesystem::is_directory(path, ignored);
}

std::vector<pid_t> children_of(pid_t parent) {
  std::ifstream list(fmt::format("/proc/{0}/task/{0}/children", parent));
  return {std::istream_iterator<pid_t>(list), {}};
}

bool is_busy(pid_t process) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), status);
  const std::string_view state = std::string_view(status).substr(status.rfind(')') + 1);
  return state.starts_with(" R") || state.starts_with(" D");
}

bool lingers(pid_t process) {
  std::string name;
  std::ifstream(fmt::format("/proc/{}/comm", process)) >> name;
  return name == "rankrun-linger";
}

// NOLINTNEXTLINE(misc-no-recursion)
bool has_busy_descendant(pid_t parent) {
  const std::vector<pid_t> children = children_of(parent);
  return std::ranges::any_of(children, is_busy) ||
         std::ranges::any_of(children, has_busy_descendant);
}

void repeat_while(const auto& condition, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (condition() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

std::string find_program(const std::string& name, std::string_view search_path, Reason reason) {
  if (name.contains('/')) {
    errno = EISDIR;
    if (!is_executable(name)) throw Error(reason, "cannot run {}: {}", name, errno_text());
    return name;
  }
  for (const auto folder : search_path | std::views::split(':')) {
    std::string path = std::filesystem::path(std::string_view(folder)) / name;
    if (is_executable(path)) return path;
  }
  throw Error(reason, "there is no program \"{}\" on PATH ({})", name, search_path);
}

std::optional<int> StopWatcher::check(pid_t child) {
  siginfo_t state{};
  ::waitid(P_PID, child, &state, WSTOPPED | WNOHANG | WNOWAIT);
  ticks_ = state.si_pid == 0 ? 0 : ticks_ + 1;
  if (ticks_ != kStoppedTicks) return std::nullopt;
  return W_STOPCODE(state.si_status);
}

Failure failure_of(int wait_status) {
  if (WIFSTOPPED(wait_status)) {
    const std::string name = signal_name(WSTOPSIG(wait_status));
    return {.reason = Reason::Stall,
            .message = fmt::format("has been stopped by {} for {} s", name, kStoppedTicks),
            .signal = name};
  }
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    const std::string name = signal_name(signal);
    return {.reason = Reason::Signal,
            .message = fmt::format("was ended by {} ({})", name, ::strsignal(signal)),
            .signal = name};
  }
  const int code = WEXITSTATUS(wait_status);
  return {.reason = Reason::EarlyExit,
          .message = fmt::format("exited with code {}", code),
          .exit_code = code};
}

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

void let_leftovers_drain() {
  repeat_while([] { return has_busy_descendant(::getpid()); }, std::chrono::seconds(1));
}

// One that is stuck in a driver may never go.
void end_leftovers(const std::function<bool(pid_t)>& is_spared) {
  const auto kill_round = [&] {
    std::vector<pid_t> children = children_of(::getpid());
    std::erase_if(children, [&](pid_t child) { return is_spared(child) || lingers(child); });
    for (const pid_t child : children) {
      if (::waitpid(child, nullptr, WNOHANG | __WALL) == 0) ::kill(child, SIGKILL);
    }
    return !children.empty();
  };
  repeat_while(kill_round, std::chrono::seconds(2));
}

void reap_neglected_children() {
  constexpr size_t kMostChildren = 1024;
  siginfo_t ended{};
  ::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT);
  if (ended.si_pid == 0 || children_of(::getpid()).size() < kMostChildren) return;
  while (::waitpid(-1, nullptr, WNOHANG) > 0) {
  }
}

}  // namespace rankrun::worker::rank
