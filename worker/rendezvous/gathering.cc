#include "worker/rendezvous/gathering.h"

#include <algorithm>
#include <iterator>

namespace rankrun {

std::optional<Message> Gathering::arrive(int member, const Message& message) {
  if (arrived_ == 0) barrier_ = barrier_of(message);
  if (arrivals_.at(member) || barrier_of(message) != barrier_) {
    throw Error(Reason::SystemError, "the ranks are out of step: they wait at different barriers");
  }
  arrivals_[member] = message;
  if (++arrived_ < arrivals_.size()) return std::nullopt;

  std::vector<std::string> contributions;
  for (std::optional<Message>& arrival : arrivals_) {
    std::move(arrival->fields.begin() + 1, arrival->fields.end(),
              std::back_inserter(contributions));
    arrival.reset();
  }
  arrived_ = 0;
  return arrive_message(barrier_, std::move(contributions));
}

}  // namespace rankrun
