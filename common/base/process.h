#pragma once

#include <unistd.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace rankrun::inline base {

using Environment = std::map<std::string, std::string>;

Environment own_environment();

// A child process with no input and default signal handling. It is killed and reaped with its
// owner.
class Process {
 public:
  struct Options {
    std::vector<std::string> arguments;  // The first is the program's path, or its name on PATH.
    Environment environment;
    std::vector<int> descriptors;  // They become 3, 4, ...
    int output = STDERR_FILENO;
    int errors = STDERR_FILENO;
    bool has_own_group = false;  // Then a terminal's Ctrl-C does not reach it.
  };

  explicit Process(const Options& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { end(); }

  void signal(int signal) const;

  // Kills it, unless it has ended, and returns its wait status.
  int end();

  // Its wait status, when it ends by itself.
  int wait();

  // Its wait status, once it has ended. Does not wait.
  std::optional<int> poll();
  pid_t id() const { return pid_; }

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace rankrun::inline base
