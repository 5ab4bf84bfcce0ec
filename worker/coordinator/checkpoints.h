#pragma once

#include <functional>
#include <optional>
#include <set>

#include "worker/protocol/link.h"

namespace rankrun::worker::coordinator {

// The coordinator's part in checkpoints: it sees that all ranks have called for one, and carries
// the rounds of the pods' savers. The job has one group.
class Checkpoints {
 public:
  using Send = std::function<void(RankRange pods, GroupOrder)>;

  Checkpoints(Layout layout, Send send) : layout_(layout), send_(std::move(send)) {}

  // Returns a failure if the call can never be complete.
  std::optional<Failure> take(const CheckpointCall& call);

  void take(int pod_index, const Share& share);
  void take(const Decision& decision) const { send_({0, pod_count(layout_)}, decision); }

 private:
  const Layout layout_;
  const Send send_;
  std::set<int> callers_;
  std::set<int> gone_;
  Gathering shares_{pod_count(layout_)};
};

}  // namespace rankrun::worker::coordinator
