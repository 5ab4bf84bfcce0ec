#include "worker/coordinator/checkpoints.h"

#include "common/base/text.h"

namespace rankrun::worker::coordinator {

std::optional<Failure> Checkpoints::take(const CheckpointCall& call) {
  (call.is_gone ? gone_ : callers_).insert(call.rank);
  if (std::ssize(callers_) == layout_.ranks) {
    callers_.clear();
    send_({0, pod_count(layout_)}, TakeCheckpoint{});
  }
  if (callers_.empty() || gone_.empty()) return std::nullopt;
  return Failure{
      Reason::CollectiveMismatch,
      fmt::format("rank {} has returned, while {} called checkpoint(); all ranks must call it",
                  *gone_.begin(), name_ranks({callers_.begin(), callers_.end()})),
      *gone_.begin()};
}

void Checkpoints::take(int pod_index, const Share& share) {
  if (auto all = shares_.arrive(pod_index, {.parts = {share.bytes}})) {
    send_({0, 1}, Shares{std::move(all->parts)});
  }
}

}  // namespace rankrun::worker::coordinator
