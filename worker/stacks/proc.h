#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What /proc says of other processes. Reading it does not touch them.
namespace rankrun::worker::stacks {

struct Thread {
  pid_t id = 0;
  char state = '?';
  int64_t switches = 0;  // While it sleeps and this stays the same, it has not run.
  double cpu_seconds = 0;

  bool runs() const { return state == 'R'; }
};

// The first thread comes first. None if the process is gone.
std::vector<Thread> threads_of(pid_t process);

// Where a thread that does not run has entered the kernel.
struct SystemCall {
  int number = -1;
  uint64_t stack = 0;
  uint64_t code = 0;
};
std::optional<SystemCall> system_call_of(pid_t process, pid_t thread);

// The thread once it sleeps in that place again, as it soon does after a stop. None if it has left.
std::optional<Thread> asleep_again(pid_t process, pid_t thread, const SystemCall& call);

struct Libraries {
  bool has_python = false;
  bool has_spinner = false;  // MPI or NCCL, which wait without sleeping.
};
Libraries libraries_of(pid_t process);

// The process, its busiest child if it only waits for children, and so on. So the last does the
// work of a rank that is a command, a script or a launcher.
std::vector<pid_t> line_of_work(pid_t process);

}  // namespace rankrun::worker::stacks
