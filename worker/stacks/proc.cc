#include "worker/stacks/proc.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <thread>

#include <fmt/format.h>

namespace rankrun::worker::stacks {
namespace {

std::string task_folder(pid_t process, pid_t thread) {
  return fmt::format("/proc/{}/task/{}", process, thread);
}

// `folder` is a thread's, or for the time of all threads a process's.
Thread read_stat(const std::string& folder) {
  constexpr int kFieldsBeforeTimes = 10;
  std::string line;
  std::getline(std::ifstream(folder + "/stat"), line, '\0');
  const size_t end = line.rfind(')');
  if (end == std::string::npos) return {};
  Thread thread{.id = std::stoi(line)};
  std::istringstream fields(line.substr(end + 1));
  fields >> thread.state;
  for (int skipped = 0; skipped < kFieldsBeforeTimes; ++skipped) fields >> line;
  double user = 0;
  double system = 0;
  fields >> user >> system;
  thread.cpu_seconds = (user + system) / static_cast<double>(::sysconf(_SC_CLK_TCK));
  return thread;
}

Thread read_thread(const std::string& folder) {
  Thread thread = read_stat(folder);
  std::ifstream status(folder + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("voluntary_") || line.starts_with("nonvoluntary_")) {
      thread.switches += std::stoll(line.substr(line.find(':') + 1));
    }
  }
  return thread;
}

std::vector<pid_t> children_of(pid_t process) {
  std::vector<pid_t> children;
  for (const Thread& thread : threads_of(process)) {
    std::ifstream list(task_folder(process, thread.id) + "/children");
    children.insert(children.end(), std::istream_iterator<pid_t>(list), {});
  }
  return children;
}

// NOLINTNEXTLINE(misc-no-recursion)
double cpu_seconds_of_tree(pid_t process) {
  double seconds = read_stat(fmt::format("/proc/{}", process)).cpu_seconds;
  for (const pid_t child : children_of(process)) seconds += cpu_seconds_of_tree(child);
  return seconds;
}

bool only_waits(pid_t process) {
  const std::optional<SystemCall> call = system_call_of(process, process);
  if (!call) return false;
  if (call->number == SYS_wait4 || call->number == SYS_waitid) return true;
  const auto [has_python, has_spinner] = libraries_of(process);
  return !has_python && !has_spinner;
}

}  // namespace

std::vector<Thread> threads_of(pid_t process) {
  namespace fs = std::filesystem;
  std::vector<Thread> threads;
  std::error_code gone;
  for (fs::directory_iterator task(fmt::format("/proc/{}/task", process), gone), end; task != end;
       task.increment(gone)) {
    const Thread thread = read_thread(task->path());
    if (thread.id != 0) threads.push_back(thread);
  }
  return threads;
}

// The line is "running", or the call's number, any arguments, and the two pointers.
std::optional<SystemCall> system_call_of(pid_t process, pid_t thread) {
  std::ifstream file(task_folder(process, thread) + "/syscall");
  SystemCall call;
  if (!(file >> call.number)) return std::nullopt;
  for (uint64_t word = 0; file >> std::hex >> word;) call.stack = std::exchange(call.code, word);
  return call;
}

// The call's number may have become that of restart_syscall.
std::optional<Thread> asleep_again(pid_t process, pid_t thread, const SystemCall& call) {
  constexpr int kMostMilliseconds = 20;
  for (int waited = 0; waited < kMostMilliseconds; ++waited) {
    if (const std::optional<SystemCall> now = system_call_of(process, thread)) {
      if (now->stack != call.stack || now->code != call.code) break;
      const Thread found = read_thread(task_folder(process, thread));
      if (found.state == 'S' || found.state == 'D') return found;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return std::nullopt;
}

Libraries libraries_of(pid_t process) {
  Libraries libraries;
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(maps, line);) {
    const std::string_view name = std::string_view(line).substr(line.rfind('/') + 1);
    libraries.has_python |= name.starts_with("python") || name.starts_with("libpython");
    libraries.has_spinner |= name.starts_with("libmpi") || name.starts_with("libnccl");
  }
  return libraries;
}

std::vector<pid_t> line_of_work(pid_t process) {
  std::vector<pid_t> line{process};
  while (only_waits(line.back())) {
    std::vector<pid_t> children = children_of(line.back());
    std::erase_if(children,
                  [](pid_t child) { return read_stat(task_folder(child, child)).state == 'Z'; });
    if (children.empty()) break;
    line.push_back(std::ranges::max(children, {}, cpu_seconds_of_tree));
  }
  return line;
}

}  // namespace rankrun::worker::stacks
