#pragma once

#include <chrono>

#include "operator/api/messages.h"
#include "worker/rendezvous/message.h"

namespace rankrun {

// What a coordinator can do. None of these may call back into it before it returns.
class CoordinatorEffects {
 public:
  virtual ~CoordinatorEffects() = default;
  virtual void send(int pod_index, const Message& message) = 0;
  virtual void broadcast(const Message& message) = 0;

  // The caller and attempt are left blank. The answer comes to on_verdict().
  virtual void tell_operator(Progress progress) = 0;

  // Calls on_no_cause(crew) after this time, in place of the crew's earlier wait.
  virtual void wait_for_cause(int crew, std::chrono::milliseconds time) = 0;
};

}  // namespace rankrun
