#include "worker/protocol/link.h"

#include <algorithm>
#include <cstdio>
#include <iterator>

namespace rankrun::worker::inline protocol {

std::vector<std::string> RankLink::gather(std::string part) {
  return std::get<Release>(ask(Arrive{Barrier::Gather, {std::move(part)}})).parts;
}

std::string RankLink::get(const std::string& key) {
  std::optional<std::string> value = std::get<Value>(ask(Get{key})).bytes;
  if (!value) throw Error(Reason::SystemError, "no rank has put the key {}", key);
  return std::move(*value);
}

ToRank RankLink::ask(const FromRank& message) {
  send(message);
  ToRank answer = receive();
  if (!std::holds_alternative<Exit>(answer)) return answer;
  std::fflush(nullptr);
  ::_exit(0);
}

std::optional<Arrive> Gathering::arrive(int member, const Arrive& arrival) {
  if (arrived_ == 0) barrier_ = arrival.barrier;
  const auto [low, high] = std::minmax(barrier_, arrival.barrier);
  if (low == Barrier::Mpi && high == Barrier::Gather) return std::nullopt;
  if (arrivals_.at(member) || low != high) {
    throw Error(Reason::SystemError, "the ranks are out of step: they wait at different barriers");
  }
  arrivals_[member] = arrival;
  if (++arrived_ < arrivals_.size()) return std::nullopt;
  Arrive all{.barrier = barrier_, .summary = arrivals_.front()->summary};
  for (std::optional<Arrive>& each : arrivals_) {
    std::ranges::move(each->parts, std::back_inserter(all.parts));
    std::ranges::move(each->unbound, std::back_inserter(all.unbound));
    each.reset();
  }
  arrived_ = 0;
  return all;
}

}  // namespace rankrun::worker::inline protocol
