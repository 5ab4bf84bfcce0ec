#include "worker/supervisor/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "operator/base/plugin.h"

namespace rankrun {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

struct SpawnSettings {
  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_t actions{};
  std::vector<Fd> copies;

  explicit SpawnSettings(const std::vector<int>& descriptors) {
    sigset_t signals;
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);

    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    ::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    // Copies above the targets, so that placing one descriptor cannot close the next.
    const int first_free = 3 + static_cast<int>(descriptors.size());
    for (int target = 3; const int descriptor : descriptors) {
      copies.emplace_back(::fcntl(descriptor, F_DUPFD_CLOEXEC, first_free));
      ::posix_spawn_file_actions_adddup2(&actions, copies.back().get(), target++);
    }
  }

  ~SpawnSettings() {
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
  }
};

std::string signal_name(int signal) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
       "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
       "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "IO",   "PWR",  "SYS"});
  if (std::cmp_greater(signal, kNames.size())) return fmt::format("SIG{}", signal);
  return fmt::format("SIG{}", kNames.at(signal - 1));
}

}  // namespace

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '=')) {
      environment.emplace(std::string_view(*entry, equals), equals + 1);
    }
  }
  return environment;
}

Process::Process(const Options& options) {
  std::vector<std::string> variables;
  variables.reserve(options.environment.size());
  for (const auto& [name, value] : options.environment) variables.push_back(name + '=' + value);
  const SpawnSettings settings(options.descriptors);
  const std::string& program = options.arguments.at(0);
  const int error = ::posix_spawn(&pid_, program.c_str(), &settings.actions, &settings.attributes,
                                  c_strings(options.arguments).data(), c_strings(variables).data());
  if (error != 0) {
    throw Error(Reason::SystemError, "cannot start {}: {}", program, errno_text(error));
  }
}

Process::~Process() {
  if (status_) return;
  signal(SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

void Process::signal(int signal) const {
  if (!status_) ::kill(pid_, signal);
}

std::optional<int> Process::poll() {
  int status = 0;
  if (!status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return status_;
}

std::string rankrun_program() {
  const std::string libraries = library_folder();
  return libraries.substr(0, libraries.rfind('/')) + "/bin/rankrun";
}

Fd memory_file(std::string_view text) {
  Fd file(checked(::memfd_create("rankrun", MFD_CLOEXEC), "create a file in memory"));
  if (!write_all(file.get(), text)) checked(-1, "write a file in memory");
  return file;
}

Failure failure_of(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    const std::string name = signal_name(signal);
    return {.reason = Reason::Signal,
            .message = fmt::format("was ended by {} ({})", name, ::strsignal(signal)),
            .signal = name};
  }
  const int code = WEXITSTATUS(wait_status);
  return {.reason = Reason::EarlyExit,
          .message = fmt::format("exited with code {} before its work was done", code),
          .exit_code = code};
}

}  // namespace rankrun
