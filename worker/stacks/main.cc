// lib/rankrun-stacks: reads the stacks of a pod's ranks for its supervisor, whose socket is
// descriptor 3.

#include <unistd.h>

#include <csignal>
#include <map>

#include "worker/protocol/link.h"
#include "worker/stacks/watcher.h"

namespace rankrun::worker::stacks {
namespace {

void serve() {
  Link<std::vector<Sighting>, Look> supervisor(Fd(3));
  std::map<pid_t, Watcher> watchers;
  while (true) {
    const Look look = supervisor.receive();
    std::erase_if(watchers, [](const auto& each) { return ::kill(each.first, 0) < 0; });
    std::vector<Sighting> sightings;
    sightings.reserve(look.targets.size());
    for (const Target& target : look.targets) {
      sightings.push_back(watchers[target.pid].look(target, look.wants_stacks));
    }
    supervisor.send(sightings);
  }
}

void end_safely(int /*signal*/) {
  clear_tripwires();
  ::_exit(1);
}

}  // namespace
}  // namespace rankrun::worker::stacks

int main() {
  using namespace rankrun::worker::stacks;
  for (const int signal :
       {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTERM, SIGINT, SIGHUP, SIGPIPE}) {
    std::signal(signal, end_safely);
  }
  try {
    serve();
  } catch (const std::exception&) {
    end_safely(0);
  }
}
