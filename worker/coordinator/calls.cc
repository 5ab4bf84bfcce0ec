#include "worker/coordinator/calls.h"

#include <algorithm>
#include <ranges>

#include "common/base/text.h"

namespace rankrun::worker::coordinator {
namespace {

constexpr size_t kMostNamedCalls = 4;

// Null if the rank has not made that call, or made it too long ago.
const std::string* call_at(const Tally& tally, int64_t number) {
  if (number > tally.count) return nullptr;
  for (const CallRun& run : tally.recent | std::views::reverse) {
    if (run.first <= number) return &run.call;
  }
  return nullptr;
}

std::optional<int64_t> first_difference(const Tally& one, const Tally& other) {
  std::optional<int64_t> first;
  for (const Tally* tally : {&one, &other}) {
    for (const CallRun& run : tally->recent) {
      const std::string* ours = call_at(one, run.first);
      const std::string* theirs = call_at(other, run.first);
      if (ours == nullptr || theirs == nullptr || *ours == *theirs) continue;
      first = std::min(run.first, first.value_or(run.first));
    }
  }
  return first;
}

}  // namespace

void Calls::take(int rank, Tally tally) {
  if (members_.empty()) members_ = ranks_in(tally.members);
  is_messages_ = tally.is_messages;
  is_own_ = tally.is_own;
  tally.members = std::vector<RankRun>();
  tallies_[rank] = std::move(tally);
}

const Tally& Calls::tally_of(int rank) const {
  static const Tally kNoCalls;
  const auto found = tallies_.find(rank);
  return found == tallies_.end() ? kNoCalls : found->second;
}

std::optional<Calls::Lag> Calls::lag(bool pending_only) const {
  if (is_own_) return std::nullopt;
  int64_t fewest = INT64_MAX;
  for (const int rank : members_) fewest = std::min(fewest, tally_of(rank).count);
  Lag lag;
  for (const int rank : members_) {
    const Tally& tally = tally_of(rank);
    if (tally.count == fewest) {
      lag.absent.push_back(rank);
    } else if (tally.is_pending || !pending_only) {
      lag.waiting.push_back(rank);
    }
  }
  if (lag.waiting.empty()) return std::nullopt;
  lag.number = fewest + 1;
  return lag;
}

std::optional<Calls::Lag> Calls::under_way() const {
  if (members_.size() < 2) return std::nullopt;
  int64_t ended = INT64_MAX;
  for (const int rank : members_) ended = std::min(ended, tally_of(rank).ended);
  Lag lag;
  for (const int rank : members_) {
    if (tally_of(rank).reached <= ended) return std::nullopt;
    if (tally_of(rank).ended == ended) lag.waiting.push_back(rank);
  }
  lag.number = ended + 1;
  return lag;
}

std::optional<Calls::Mismatch> Calls::mismatch() const {
  // The receiver checks each message itself.
  if (is_messages_ || is_own_ || members_.empty()) return std::nullopt;
  const int leader = std::ranges::max(members_, {}, [&](int rank) { return tally_of(rank).count; });
  const Tally& lead = tally_of(leader);
  std::optional<int64_t> first;
  std::optional<int> strayed;
  for (const auto& [rank, tally] : tallies_) {
    if (const auto number = first_difference(lead, tally)) {
      first = std::min(*number, first.value_or(*number));
    }
    if (tally.count == lead.count && tally.digest != lead.digest) strayed = rank;
  }
  if (first) return mismatch_in(*first);
  if (!strayed) return std::nullopt;
  return Mismatch{{Reason::CollectiveMismatch,
                   fmt::format("ranks {} and {} differ in an early one of the {} calls of {}",
                               leader, *strayed, lead.count, name_ranks(members_))},
                  true};
}

Calls::Mismatch Calls::mismatch_in(int64_t number) const {
  using Camp = std::pair<std::string, std::vector<int>>;
  std::map<std::string, std::vector<int>> by_call;
  bool is_final = true;
  for (const int rank : members_) {
    if (const std::string* call = call_at(tally_of(rank), number)) by_call[*call].push_back(rank);
    is_final &= tally_of(rank).count >= number;
  }
  std::vector<Camp> camps(by_call.begin(), by_call.end());
  std::ranges::sort(camps, {}, [](const Camp& camp) {
    return std::pair(-std::ssize(camp.second), camp.second.front());
  });

  Failure failure{Reason::CollectiveMismatch,
                  fmt::format("the ranks differ in their call {}", number)};
  for (char separator = ':';
       const auto& [call, ranks] : camps | std::views::take(kMostNamedCalls)) {
    failure.message +=
        fmt::format("{} {} called {}", std::exchange(separator, ';'), name_ranks(ranks), call);
  }
  if (camps.size() > 1 && 2 * camps[0].second.size() > members_.size()) {
    failure.rank = camps[1].second.front();
  }
  return {std::move(failure), is_final};
}

std::string Calls::describe(const Lag& lag, int world_size) const {
  const std::string* known = call_at(tally_of(lag.waiting.front()), lag.number);
  std::string call = known == nullptr ? "a collective" : *known;
  if (is_own_) return call + ", which moves the results";
  if (is_messages_) return call;
  const bool is_world = std::ssize(members_) == world_size && std::ranges::is_sorted(members_);
  return fmt::format("{}, call {} of {}", call, lag.number,
                     is_world ? "the world" : "the group of " + name_ranks(members_));
}

}  // namespace rankrun::worker::coordinator
