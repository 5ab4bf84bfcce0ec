#include "worker/rank/sweeper.h"

#include "worker/storage/storage.h"

namespace rankrun {

void run_sweeper(SupervisorLink& link) {
  for (Message staging = link.receive(); staging.kind == Kind::Staging; staging = link.receive()) {
    try {
      storage::discard(storage::Uri(staging.field(0), "/"), staging.field(1));
    } catch (const Error& error) {
      fmt::print(stderr, "rankrun: staging is left behind: {}\n", error.what());
    }
  }
}

}  // namespace rankrun
