#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/api/status.h"

// Other processes: finding their programs, reading how they ended, and ending what they leave.
namespace rankrun::worker::rank {

// The path of an executable file. A name without a slash is looked for in the folders of
// `search_path`, as a shell does. Throws an Error with `reason` if there is none.
std::string find_program(const std::string& name, std::string_view search_path, Reason reason);

// Notices a child that a signal has stopped and that stays so. One held by a debugger is let be.
class StopWatcher {
 public:
  // Call it once a second. Once the child has been stopped for long, gives a wait status that says
  // so.
  std::optional<int> check(pid_t child);

 private:
  int ticks_ = 0;
};

// What a wait status says of a process that should not have ended so: a Signal, an EarlyExit or a
// Stall. The message continues a sentence whose subject is the process.
Failure failure_of(int wait_status);

// The processes that users' code leaves running. A daemon leaves its group and its session, but not
// its ancestors. Only a process's first thread may call these.

// From now on, a descendant whose parent ends becomes this process's child.
void adopt_orphans();

// Waits a moment for descendants that are busy, as one is that drains a pipe into a file.
void let_leftovers_drain();

// Kills and reaps all children but the spared ones, and then their children. A process with the
// name rankrun-linger is spared too: a runtime has started it, and it ends by itself.
void end_leftovers(const std::function<bool(pid_t)>& is_spared = [](pid_t) { return false; });

// Reaps the children that have ended, if they are so many that nobody can be waiting for them.
void reap_neglected_children();

}  // namespace rankrun::worker::rank
