#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operator/api/status.h"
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
    std::vector<int> descriptors;  // They become 3, 4, ... Its input is empty; its output, stderr.
  };

  explicit Process(const Options& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void signal(int signal) const;

  // Its wait status, once it has ended. Does not wait.
  std::optional<int> poll();
  bool has_ended() const { return status_.has_value(); }

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

// The path of bin/rankrun.
std::string rankrun_program();

// A file with no name, which is gone with its last descriptor.
Fd memory_file(std::string_view text);

// What a wait status says of a process that should not have ended: a Signal or an EarlyExit. The
// message continues a sentence whose subject is the process.
Failure failure_of(int wait_status);

}  // namespace rankrun
