#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/rendezvous/message.h"

namespace rankrun {

// Collects the arrivals at one barrier after another: a pod's ranks, or an attempt's pods.
class Gathering {
 public:
  explicit Gathering(int members) : arrivals_(members) {}

  // Records a member's Arrive message. With the last one it returns an Arrive that holds every
  // contribution in the members' order, and starts afresh. Throws SystemError if a member arrives
  // twice, or at another barrier than the others.
  std::optional<Message> arrive(int member, const Message& message);

  // Whether others wait for this member.
  bool awaits(int member) const { return arrived_ > 0 && !arrivals_.at(member); }

 private:
  std::vector<std::optional<Message>> arrivals_;
  size_t arrived_ = 0;
  Barrier barrier_ = Barrier::Plain;
};

}  // namespace rankrun
