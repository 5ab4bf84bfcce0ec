#pragma once

#include <functional>
#include <map>
#include <optional>

#include "worker/supervisor/session.h"
#include "worker/supervisor/stack_reader.h"

namespace rankrun::worker::supervisor {

// Looks at a pod's ranks from outside: now and then for waits in a framework's collectives, and for
// their stacks when the coordinator asks.
class Lookout {
 public:
  // `sessions` are by group.
  Lookout(const Workplace& place, const std::map<int, Session>& sessions, Sender to_coordinator);

  void take(const AskStacks& question);

 private:
  // A rank, and what has been seen of it.
  struct Found {
    int group = 0;
    int first_rank = 0;  // The job's, that is its group's rank 0.
    Sighting sighting;
  };

  void look(std::optional<int> group, bool wants_stacks,
            std::function<void(std::vector<Found>)> on_found);
  void patrol();

  const Workplace& place_;
  const std::map<int, Session>& sessions_;
  const Sender to_coordinator_;
  const std::chrono::seconds period_;
  net::EventLoop::Handle timer_;
  std::map<int, int64_t> told_;  // By group, the longest wait.
};

}  // namespace rankrun::worker::supervisor
