#include "worker/supervisor/lookout.h"

#include <algorithm>

namespace rankrun::worker::supervisor {
namespace {

std::chrono::seconds period_for(std::optional<int64_t> stall_timeout_seconds) {
  constexpr int64_t kLongest = 15;
  return std::chrono::seconds(
      std::clamp<int64_t>(stall_timeout_seconds.value_or(INT32_MAX) / 10, 1, kLongest));
}

}  // namespace

Lookout::Lookout(const Workplace& place, const std::map<int, Session>& sessions,
                 Sender to_coordinator)
    : place_(place),
      sessions_(sessions),
      to_coordinator_(std::move(to_coordinator)),
      period_(period_for(place.spec.stall_timeout_seconds)) {
  if (group_size(place.spec.layout) > 1) timer_ = place.loop.after(period_, [this] { patrol(); });
}

void Lookout::look(std::optional<int> group, bool wants_stacks,
                   std::function<void(std::vector<Found>)> on_found) {
  Look look{.wants_stacks = wants_stacks};
  std::vector<Found> all;
  std::vector<size_t> targets;
  for (const auto& [number, session] : sessions_) {
    const auto [first_rank, size] = ranks_of_group(place_.spec.layout, number);
    if (group.value_or(number) != number || (size == 1 && !wants_stacks)) continue;
    for (const RankProcess& rank : session.ranks()) {
      if (const std::optional<Target> target = rank.target()) {
        look.targets.push_back(*target);
        targets.push_back(all.size());
      }
      all.push_back({number, first_rank, rank.as_known()});
    }
  }
  place_.reader.look(look,
                     [all, targets, on_found = std::move(on_found)](const auto& sightings) mutable {
                       for (size_t index = 0; index < targets.size(); ++index) {
                         Sighting& known = all[targets[index]].sighting;
                         Sighting seen = sightings.at(index);
                         seen.wait.rank = known.wait.rank;
                         if (known.stack.pose != Pose::Unknown) {
                           seen.stack.pose = known.stack.pose;
                           seen.wait = known.wait;
                         }
                         known = std::move(seen);
                       }
                       on_found(std::move(all));
                     });
}

void Lookout::patrol() {
  timer_ = place_.loop.after(period_, [this] { patrol(); });
  if (place_.reader.is_busy()) return;
  look(std::nullopt, /*wants_stacks=*/false, [this](const std::vector<Found>& all) {
    std::map<int, int64_t> longest;
    for (const Found& each : all)
      longest[each.group] = std::max(longest[each.group], each.sighting.wait.seconds);
    for (const auto& [group, seconds] : longest) {
      if (std::exchange(told_[group], seconds) != seconds)
        to_coordinator_(FromGroup{group, Waited{seconds}});
    }
  });
}

void Lookout::take(const AskStacks& question) {
  look(question.group, /*wants_stacks=*/true, [this, question](std::vector<Found> all) {
    Stacks answer{question.survey};
    for (auto& [group, first_rank, sighting] : all) {
      if (!question.group) sighting.wait.rank += first_rank;
      sighting.stack.ranks = {sighting.wait.rank};
      if (sighting.stack.pose == Pose::Waiting) answer.waits.push_back(sighting.wait);
      answer.all.push_back(std::move(sighting.stack));
    }
    merge(answer.all);
    to_coordinator_(answer);
  });
}

}  // namespace rankrun::worker::supervisor
