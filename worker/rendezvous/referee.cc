#include "worker/rendezvous/referee.h"

#include <algorithm>
#include <set>

#include "operator/base/text.h"

namespace rankrun {
namespace {

// Standings are up to a second old, so nothing is concluded from a state younger than this.
constexpr int kSettledSeconds = 2;
constexpr size_t kMostNamedWaits = 4;

}  // namespace

Referee::Referee(int world_size, std::optional<int64_t> stall_timeout_seconds)
    : stall_timeout_(stall_timeout_seconds), ranks_(world_size) {}

void Referee::take(Standing standing) {
  Rank& rank = ranks_.at(standing.rank);
  const bool has_news = !standing.tallies.empty() || standing.activity != rank.activity;
  rank = {standing.activity, rank.standings + 1, has_news ? 0 : rank.unchanged + 1};
  for (Tally& tally : standing.tallies) {
    GroupCalls& calls = groups_[tally.group].calls;
    calls.take(standing.rank, std::move(tally));
  }
}

std::optional<Failure> Referee::on_tick() {
  Waits waits;
  for (auto& [key, group] : groups_) {
    if (const auto mismatch = group.calls.mismatch()) {
      if (mismatch->is_final || ++group.mismatched_ticks > kSettledSeconds)
        return mismatch->failure;
    }
    time_lag(group);
    if (group.seconds < kSettledSeconds) continue;
    for (const int rank : group.lag->waiting) {
      const Group*& longest = waits[rank];
      if (longest == nullptr || longest->seconds < group.seconds) longest = &group;
    }
  }
  long_wait_ = wait_past(kLongWaitSeconds, waits);
  if (auto failure = endless_wait(waits)) return failure;
  return stall_timeout_ ? wait_past(*stall_timeout_, waits) : std::nullopt;
}

void Referee::time_lag(Group& group) const {
  const auto earlier = std::exchange(group.lag, group.calls.lag(/*pending_only=*/true));
  const auto has_reported = [&](int rank) { return ranks_[rank].standings > group.heard[rank]; };
  if (!group.lag || !earlier || earlier->number != group.lag->number) {
    group.seconds = 0;
  } else if (std::ranges::all_of(group.lag->absent, has_reported)) {
    ++group.seconds;
  } else {
    return;
  }
  group.heard.clear();
  if (!group.lag) return;
  for (const int rank : group.lag->absent) group.heard[rank] = ranks_[rank].standings;
}

std::optional<Failure> Referee::endless_wait(const Waits& waits) const {
  std::vector<const Group*> groups;
  std::set<const Group*> seen;
  for (const auto& [rank, group] : waits) {
    if (seen.insert(group).second) groups.push_back(group);
  }
  for (const Group* group : groups) {
    for (const int rank : group->lag->absent) {
      if (ranks_[rank].activity != Activity::Returned || ranks_[rank].unchanged == 0) continue;
      return Failure{Reason::Stall,
                     fmt::format("rank {} has returned, while {}", rank, describe(*group)), rank};
    }
  }

  for (int index = 0; const Rank& rank : ranks_) {
    const bool is_held = waits.contains(index++) && rank.activity == Activity::Waiting;
    if (!is_held && rank.activity != Activity::Returned) return std::nullopt;
    if (rank.unchanged < kSettledSeconds) return std::nullopt;
  }
  if (groups.empty()) return std::nullopt;
  Failure failure{Reason::CollectiveMismatch, "the ranks wait for each other"};
  groups.resize(std::min(groups.size(), kMostNamedWaits));
  for (char separator = ':'; const Group* group : groups) {
    failure.message += fmt::format("{} {}", std::exchange(separator, ';'), describe(*group));
  }
  return failure;
}

// A rank that is absent because it waits elsewhere is a bystander, so the waits are followed.
std::optional<Failure> Referee::wait_past(int64_t seconds, const Waits& waits) const {
  const auto longest =
      std::ranges::max_element(waits, {}, [](const auto& wait) { return wait.second->seconds; });
  // The first second counted may have been only a moment.
  if (longest == waits.end() || longest->second->seconds <= seconds) return std::nullopt;

  const Group* group = longest->second;
  Failure failure{Reason::Stall, fmt::format("for more than {} s, {}", seconds, describe(*group))};
  for (std::set seen{group};;) {
    const std::vector<int>& absent = group->lag->absent;
    const auto free = std::ranges::find_if(absent, [&](int rank) { return !waits.contains(rank); });
    if (free != absent.end()) {
      // One that has only begun to wait has been late all the time before.
      failure.rank = *free;
      return failure;
    }
    group = waits.at(absent.front());
    if (!seen.insert(group).second) return failure;
    if (seen.size() <= kMostNamedWaits) failure.message += "; " + describe(*group);
  }
}

std::optional<Failure> Referee::final_verdict(bool goes_on) const {
  for (const auto& [key, group] : groups_) {
    if (const auto mismatch = group.calls.mismatch()) return mismatch->failure;
    const auto lag = group.calls.lag(/*pending_only=*/false);
    if (!lag || (group.calls.is_messages() && !goes_on)) continue;
    return Failure{
        Reason::CollectiveMismatch,
        fmt::format("{} never entered {}, which {} did", name_ranks(lag->absent),
                    group.calls.describe(*lag, std::ssize(ranks_)), name_ranks(lag->waiting))};
  }
  return std::nullopt;
}

std::string Referee::describe(const Group& group) const {
  const GroupCalls::Lag& lag = *group.lag;
  return fmt::format("{} {} for {} in {}", name_ranks(lag.waiting),
                     lag.waiting.size() == 1 ? "waits" : "wait", name_ranks(lag.absent),
                     group.calls.describe(lag, std::ssize(ranks_)));
}

}  // namespace rankrun
