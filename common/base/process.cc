#include "common/base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/text.h"

namespace rankrun::inline base {
namespace {

struct SpawnSettings {
  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_t actions{};
  std::vector<Fd> copies;

  explicit SpawnSettings(const Process::Options& options) {
    sigset_t signals;
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setflags(&attributes,
                               POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                   (options.has_own_group ? POSIX_SPAWN_SETPGROUP : 0));
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);

    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    ::posix_spawn_file_actions_adddup2(&actions, options.output, STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, options.errors, STDERR_FILENO);
    // Copies above the targets, so that placing one descriptor cannot close the next.
    const int first_free = 3 + static_cast<int>(options.descriptors.size());
    for (int target = 3; const int descriptor : options.descriptors) {
      copies.emplace_back(::fcntl(descriptor, F_DUPFD_CLOEXEC, first_free));
      ::posix_spawn_file_actions_adddup2(&actions, copies.back().get(), target++);
    }
  }

  ~SpawnSettings() {
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
  }
};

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
  const SpawnSettings settings(options);
  const std::string& program = options.arguments.at(0);
  const int error =
      ::posix_spawnp(&pid_, program.c_str(), &settings.actions, &settings.attributes,
                     c_strings(options.arguments).data(), c_strings(variables).data());
  if (error != 0) {
    throw Error(Reason::SystemError, "cannot start {}: {}", program, errno_text(error));
  }
}

int Process::end() {
  if (!status_) {
    signal(SIGKILL);
    TEMP_FAILURE_RETRY(::waitpid(pid_, &status_.emplace(), 0));
  }
  return *status_;
}

int Process::wait() {
  if (!status_)
    checked(TEMP_FAILURE_RETRY(::waitpid(pid_, &status_.emplace(), 0)), "wait for a process");
  return *status_;
}

void Process::signal(int signal) const {
  if (!status_) ::kill(pid_, signal);
}

std::optional<int> Process::poll() {
  int status = 0;
  if (!status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return status_;
}

}  // namespace rankrun::inline base
