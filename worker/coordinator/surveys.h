#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "common/api/spec.h"
#include "worker/protocol/messages.h"

namespace rankrun::worker::coordinator {

// Gathers the ranks' stacks from their pods. It has no clock.
class Surveys {
 public:
  using OnDone = std::function<void(Stacks)>;
  using Send = std::function<void(RankRange pods, const ToPod&)>;

  static constexpr int kPatienceTicks = 10;

  Surveys(Layout layout, Send send) : layout_(layout), send_(std::move(send)) {}

  // Of one group, by its own ranks, or else of all by the job's. The stacks come merged, and a pod
  // that is silent for `ticks` gets one that says so.
  void ask(std::optional<int> group, OnDone on_done, int ticks = kPatienceTicks);

  void take(int pod_index, const Stacks& answer);
  void on_tick();

 private:
  struct Survey {
    std::optional<int> group;
    OnDone on_done;
    int ticks_left = 0;
    std::set<int> awaited;
    Stacks found;
  };

  void finish(int number);

  const Layout layout_;
  const Send send_;
  std::map<int, Survey> open_;
  int made_ = 0;
};

}  // namespace rankrun::worker::coordinator
