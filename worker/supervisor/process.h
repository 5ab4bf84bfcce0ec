#pragma once

#include <unistd.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/fd.h"

namespace rankrun {

using Environment = std::map<std::string, std::string>;

Environment own_environment();

// A child process in a process group of its own, so that a terminal's Ctrl-C reaches only the
// launcher. It is killed and reaped with its owner.
class Process {
 public:
  struct Options {
    std::vector<std::string> arguments;  // The first is the program's path.
    Environment environment;
    std::vector<int> descriptors;  // They become 3, 4, ... Its input is empty.
    int output = STDERR_FILENO;    // For both of its output streams.
  };

  explicit Process(const Options& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { end(); }

  void signal(int signal) const;

  // Kills it, unless it has ended, and returns its wait status.
  int end();

  // Its wait status, once it has ended. Does not wait.
  std::optional<int> poll();
  pid_t id() const { return pid_; }

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

// The path of bin/rankrun.
std::string rankrun_program();

// A file with no name, which is gone with its last descriptor.
Fd memory_file(std::string_view text);

}  // namespace rankrun
