#include "worker/coordinator/referee.h"

#include <algorithm>
#include <set>

#include "common/base/text.h"

namespace rankrun::worker::coordinator {
namespace {

// Standings are up to a second old, so nothing is concluded from a state younger than this.
constexpr int kSettledSeconds = 2;
constexpr size_t kMostNamedWaits = 4;

// A program that leaves out MPI_Finalize on every rank ends well if all end within this time.
constexpr int kLingerTicks = 3;

}  // namespace

Referee::Referee(int world_size, std::optional<int64_t> stall_timeout_seconds)
    : stall_timeout_(stall_timeout_seconds), ranks_(world_size) {}

void Referee::take(Standing standing) {
  const auto check = [this](int64_t rank) {
    if (rank >= 0 && rank < std::ssize(ranks_)) return;
    throw Error(Reason::SystemError, "a standing names rank {} in a world of {}", rank,
                ranks_.size());
  };
  check(standing.rank);
  for (const Tally& tally : standing.tallies) {
    for (const auto [first, step, count] : tally.members) {
      check(first);
      check(first + (int64_t{count} - 1) * step);
    }
  }
  Rank& rank = ranks_[standing.rank];
  const bool has_news = !standing.tallies.empty() || standing.activity != rank.activity;
  rank = {standing.activity, rank.standings + 1, has_news ? 0 : rank.unchanged + 1};
  for (Tally& tally : standing.tallies) {
    Calls& calls = teams_[tally.group].calls;
    calls.take(standing.rank, std::move(tally));
  }
}

std::optional<Failure> Referee::on_tick() {
  Waits waits;
  for (auto& [key, team] : teams_) {
    if (const auto mismatch = team.calls.mismatch()) {
      if (mismatch->is_final || ++team.mismatched_ticks > kSettledSeconds) return mismatch->failure;
    }
    count_second(team.late, team.calls.lag(/*pending_only=*/true));
    count_second(team.stuck, team.calls.under_way());
    if (team.late.seconds < kSettledSeconds) continue;
    for (const int rank : team.late.lag->waiting) {
      const Team*& longest = waits[rank];
      if (longest == nullptr || longest->late.seconds < team.late.seconds) longest = &team;
    }
  }
  long_wait_ = stall_past(kLongWaitSeconds, waits);
  if (auto failure = endless_wait(waits)) return failure;
  return stall_timeout_ ? stall_past(*stall_timeout_, waits) : std::nullopt;
}

void Referee::count_second(Wait& wait, std::optional<Calls::Lag> lag) const {
  const auto earlier = std::exchange(wait.lag, std::move(lag));
  if (!wait.lag) {
    wait = {};
    return;
  }
  const std::vector<int>& awaited = wait.lag->absent.empty() ? wait.lag->waiting : wait.lag->absent;
  const auto has_reported = [&](int rank) { return ranks_[rank].standings > wait.heard[rank]; };
  if (!earlier || earlier->number != wait.lag->number) {
    wait.seconds = 0;
  } else if (std::ranges::all_of(awaited, has_reported)) {
    ++wait.seconds;
  } else {
    return;
  }
  wait.heard.clear();
  for (const int rank : awaited) wait.heard[rank] = ranks_[rank].standings;
}

std::optional<Failure> Referee::endless_wait(const Waits& waits) const {
  std::vector<const Team*> teams;
  std::set<const Team*> seen;
  for (const auto& [rank, team] : waits) {
    if (seen.insert(team).second) teams.push_back(team);
  }
  for (const Team* team : teams) {
    for (const int rank : team->late.lag->absent) {
      if (ranks_[rank].activity != Activity::Returned || ranks_[rank].unchanged == 0) continue;
      return Failure{Reason::Stall,
                     fmt::format("rank {} has returned, while {}", rank, describe(*team)), rank};
    }
  }

  for (int index = 0; const Rank& rank : ranks_) {
    const bool is_held = waits.contains(index++) && rank.activity == Activity::Waiting;
    if (!is_held && rank.activity != Activity::Returned) return std::nullopt;
    if (rank.unchanged < kSettledSeconds) return std::nullopt;
  }
  if (teams.empty()) return std::nullopt;
  Failure failure{Reason::CollectiveMismatch, "the ranks wait for each other"};
  teams.resize(std::min(teams.size(), kMostNamedWaits));
  for (char separator = ':'; const Team* team : teams) {
    failure.message += fmt::format("{} {}", std::exchange(separator, ';'), describe(*team));
  }
  return failure;
}

// A rank that is stuck in a call is not blamed for coming late to another.
std::optional<Failure> Referee::stall_past(int64_t seconds, const Waits& waits) const {
  std::optional<Failure> late = wait_past(seconds, waits);
  for (const auto& [key, team] : teams_) {
    if (team.stuck.seconds < kSettledSeconds) continue;
    const Calls::Lag& lag = *team.stuck.lag;
    // The two halves of send_recv end together, and the other's peer may be late.
    const auto awaits_message = [&](int rank) {
      return waits.contains(rank) && waits.at(rank)->calls.is_messages();
    };
    if (team.calls.is_messages() && std::ranges::any_of(lag.waiting, awaits_message)) continue;
    if (team.stuck.seconds > seconds) {
      return Failure{
          Reason::Stall,
          fmt::format("for more than {} s, {} {} been in {}, though every member has "
                      "reached it; check the network between them",
                      seconds, name_ranks(lag.waiting), lag.waiting.size() == 1 ? "has" : "have",
                      team.calls.describe(lag, std::ssize(ranks_)))};
    }
    if (late && std::ranges::contains(lag.waiting, late->rank)) late.reset();
  }
  return late;
}

// A rank that is absent because it waits elsewhere is a bystander, so the waits are followed.
std::optional<Failure> Referee::wait_past(int64_t seconds, const Waits& waits) const {
  const auto longest = std::ranges::max_element(
      waits, {}, [](const auto& wait) { return wait.second->late.seconds; });
  // The first second counted may have been only a moment.
  if (longest == waits.end() || longest->second->late.seconds <= seconds) return std::nullopt;

  const Team* team = longest->second;
  Failure failure{Reason::Stall, fmt::format("for more than {} s, {}", seconds, describe(*team))};
  for (std::set seen{team};;) {
    const std::vector<int>& absent = team->late.lag->absent;
    const auto free = std::ranges::find_if(absent, [&](int rank) { return !waits.contains(rank); });
    if (free != absent.end()) {
      // One that has only begun to wait has been late all the time before.
      failure.rank = *free;
      return failure;
    }
    team = waits.at(absent.front());
    if (!seen.insert(team).second) return failure;
    if (seen.size() <= kMostNamedWaits) failure.message += "; " + describe(*team);
  }
}

std::optional<Failure> Referee::final_verdict(bool goes_on) const {
  for (const auto& [key, team] : teams_) {
    if (const auto mismatch = team.calls.mismatch()) return mismatch->failure;
    const auto lag = team.calls.lag(/*pending_only=*/false);
    if (!lag || (team.calls.is_messages() && !goes_on)) continue;
    return Failure{
        Reason::CollectiveMismatch,
        fmt::format("{} never entered {}, which {} did", name_ranks(lag->absent),
                    team.calls.describe(*lag, std::ssize(ranks_)), name_ranks(lag->waiting))};
  }
  return std::nullopt;
}

std::string Referee::describe(const Team& team) const {
  const Calls::Lag& lag = *team.late.lag;
  return fmt::format("{} {} for {} in {}", name_ranks(lag.waiting),
                     lag.waiting.size() == 1 ? "waits" : "wait", name_ranks(lag.absent),
                     team.calls.describe(lag, std::ssize(ranks_)));
}

std::optional<Failure> MpiWatch::on_tick() {
  const MpiUse* waiting = nullptr;
  const MpiUse* gone = nullptr;
  for (const auto& [rank, use] : uses_) {
    if (use.has_returned) {
      if (gone == nullptr || use.ends < gone->ends) gone = &use;
    } else if (waiting == nullptr || use.starts > waiting->starts) {
      waiting = &use;
    }
  }
  if (waiting == nullptr || gone == nullptr || gone->ends >= waiting->starts) {
    ticks_ = 0;
    return std::nullopt;
  }
  const bool has_started = gone->starts >= waiting->starts;
  if (has_started && ++ticks_ < kLingerTicks) return std::nullopt;
  return Failure{Reason::EarlyExit,
                 fmt::format("the rank's work ended without {}, while rank {} is in MPI",
                             has_started ? "MPI_Finalize" : "MPI_Init", waiting->rank),
                 gone->rank};
}

}  // namespace rankrun::worker::coordinator
