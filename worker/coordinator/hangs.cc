#include "worker/coordinator/hangs.h"

#include <algorithm>
#include <set>

#include "common/api/limits.h"
#include "common/base/text.h"

namespace rankrun::worker::coordinator {
namespace {

std::vector<int> ranks_in(const Stacks& stacks, Pose pose) {
  std::vector<int> ranks;
  for (const Stack& stack : stacks.all) {
    if (stack.pose == pose) ranks.insert(ranks.end(), stack.ranks.begin(), stack.ranks.end());
  }
  std::ranges::sort(ranks);
  return ranks;
}

// A rank that computes would have come by now. One that has returned may never have been needed.
std::vector<int> absent_ranks(const Stacks& stacks, const std::set<int>& peers) {
  for (const Pose pose : {Pose::Computing, Pose::Unknown, Pose::Returned}) {
    std::vector<int> ranks = ranks_in(stacks, pose);
    std::erase_if(ranks, [&](int rank) { return !peers.empty() && !peers.contains(rank); });
    if (!ranks.empty()) return ranks;
  }
  return {};
}

// Of the groups in which ranks wait. None unless all are known.
std::set<int> peers_in(const std::vector<Wait>& waits) {
  std::set<int> peers;
  for (const Wait& wait : waits) {
    if (wait.peers.empty()) return {};
    peers.insert(wait.peers.begin(), wait.peers.end());
  }
  return peers;
}

// Where all wait, one that has skipped a call waits somewhere else than most.
std::optional<int> odd_rank(const Stacks& stacks) {
  size_t ranks = 0;
  for (const Stack& stack : stacks.all) ranks += stack.ranks.size();
  if (stacks.all.size() < 2 || 2 * stacks.all.back().ranks.size() <= ranks) return std::nullopt;
  return stacks.all.front().ranks.front();
}

Failure stall(const Stacks& stacks, const std::string& text, std::optional<int> rank) {
  return with_stacks({Reason::Stall, fmt::format("{} ({})", text, in_one_line(stacks.all)), rank},
                     stacks);
}

}  // namespace

std::optional<Failure> hang_in(const Stacks& stacks, int64_t seconds) {
  std::vector<Wait> waits = stacks.waits;
  std::erase_if(waits, [&](const Wait& wait) { return wait.seconds < seconds; });
  if (waits.empty()) return std::nullopt;
  const std::vector<int> waiting = ranks_in(stacks, Pose::Waiting);
  const std::vector<int> absent = absent_ranks(stacks, peers_in(stacks.waits));
  const std::string start = fmt::format("for more than {} s, {} {}", seconds, name_ranks(waiting),
                                        waiting.size() == 1 ? "waits" : "wait");
  if (!absent.empty()) return stall(stacks, start + " for " + name_ranks(absent), absent.front());

  const auto is_behind_a_kernel = [&](const Wait& wait) {
    return !wait.gpu_call.empty() && wait.gpu_call == waits.front().gpu_call;
  };
  if (std::ranges::all_of(waits, is_behind_a_kernel)) return std::nullopt;
  if (stacks.all.size() > 1) return stall(stacks, start + " for each other", odd_rank(stacks));
  return stall(stacks, start + " in the same call; check the network between them", std::nullopt);
}

Failure cause_of(const Failed& echo, const Stacks& stacks) {
  if (echo.echo == Echo::None) return echo.failure;
  const bool is_timeout = echo.echo == Echo::Timeout;
  std::vector<int> absent = ranks_in(stacks, is_timeout ? Pose::Computing : Pose::Returned);
  if (absent.empty()) absent = ranks_in(stacks, Pose::Returned);
  if (absent.empty()) return is_timeout ? with_stacks(echo.failure, stacks) : echo.failure;
  const int victim = echo.failure.rank.value_or(0);
  return stall(stacks,
               is_timeout ? fmt::format("rank {} waited for {} until its framework's own timeout",
                                        victim, name_ranks(absent))
                          : fmt::format("{} left while rank {} waited", name_ranks(absent), victim),
               absent.front());
}

Failure with_stacks(Failure failure, const Stacks& stacks) {
  failure.stacks = in_full(stacks.all, kMaxFailureStacksBytes);
  return failure;
}

}  // namespace rankrun::worker::coordinator
