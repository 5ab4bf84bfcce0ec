#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "worker/supervisor/rank_socket.h"

namespace rankrun::worker::supervisor {

// Answers stopping() for a group's ranks in one pod, so that it turns true at the same call for all
// of the group's. Until the warning no rank waits for another. From then on calls are held, until
// the coordinator knows the most that any rank has made.
class StopCalls {
 public:
  explicit StopCalls(int ranks) : calls_(ranks) {}

  void take(int local_rank, const Request& request) {
    const int64_t number = ++calls_.at(local_rank);
    if (is_warned_ && !last_false_) {
      held_.emplace_back(number, request);
    } else {
      request.answer(last_false_ && number > *last_false_);
    }
  }

  // Returns the most calls that a rank has made.
  int64_t warn() {
    is_warned_ = true;
    return std::ranges::max(calls_);
  }

  void settle(int64_t last_false) {
    if (!last_false_) last_false_ = last_false;
    for (const auto& [number, request] : std::exchange(held_, {}))
      request.answer(number > *last_false_);
  }

 private:
  std::vector<int64_t> calls_;
  bool is_warned_ = false;
  std::optional<int64_t> last_false_;
  std::vector<std::pair<int64_t, Request>> held_;
};

}  // namespace rankrun::worker::supervisor
