#include "worker/protocol/rank_runs.h"

#include "common/api/limits.h"
#include "worker/protocol/wire.h"

namespace rankrun::worker::inline protocol {

std::vector<RankRun> runs_of(const std::vector<int>& ranks) {
  std::vector<RankRun> runs;
  for (const int rank : ranks) {
    RankRun* last = runs.empty() ? nullptr : &runs.back();
    if (last != nullptr && last->count == 1) last->step = rank - last->first;
    if (last != nullptr && rank == last->first + last->count * last->step) {
      ++last->count;
    } else {
      runs.push_back({rank, 0, 1});
    }
  }
  return runs;
}

std::vector<int> ranks_in(const std::vector<RankRun>& runs) {
  std::vector<int> ranks;
  for (const auto [first, step, count] : runs) {
    if (count > kMaxRanks - std::ssize(ranks)) throw wire::malformed();
    for (int64_t index = 0; index < count; ++index) {
      const int64_t rank = first + index * step;
      if (rank < 0 || rank >= kMaxRanks) throw wire::malformed();
      ranks.push_back(static_cast<int>(rank));
    }
  }
  return ranks;
}

}  // namespace rankrun::worker::inline protocol
