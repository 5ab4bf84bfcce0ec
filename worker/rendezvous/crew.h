#pragma once

#include <optional>

#include "operator/api/spec.h"
#include "worker/rendezvous/effects.h"
#include "worker/rendezvous/gathering.h"
#include "worker/rendezvous/referee.h"

namespace rankrun {

// A failure, and the pod that it comes from.
struct Blame {
  Failure failure;
  int pod_index = 0;
};

// The coordinator's side of one crew, from its start to its end or failure: its store, its
// barriers, its collectives, and which of its failures is the cause.
class Crew {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;

    // All have arrived at a barrier that the crew cannot open by itself.
    virtual void on_barrier(int crew, const Message& arrivals) = 0;
    virtual void on_failure(int crew, const Blame& blame) = 0;
  };

  Crew(const Spec& spec, int index, CoordinatorEffects& effects, Owner& owner);

  // Throws for a message that breaks the protocol.
  void on_message(int pod_index, const Message& message);
  void on_no_cause();

  // Once a second, after the ranks have met.
  void judge_collectives();

  // The wait that has lasted long, if one has.
  std::optional<Blame> long_wait() const;

  // Opens the barrier, or sends anything else to all of the crew's pods.
  void release(const Message& message = {Kind::Release}) { release(message, message); }
  void broadcast(const Message& message);

  bool awaits(int pod_index) const { return gathering_.awaits(pod_index - first_pod_); }
  int pods() const { return pod_of(crew_size(spec_) - 1) - first_pod_ + 1; }

 private:
  int pod_of(int rank) const { return pod_of_rank(spec_, index_ * crew_size(spec_) + rank); }
  void send(int pod_index, const Message& message);
  void release(const Message& for_first_pod, const Message& for_others);
  void on_all_arrived(Message arrivals);
  void on_failure(Blame blame);
  void accuse(const Failure& failure);

  const Spec& spec_;
  const int index_;
  const int first_pod_ = pod_of(0);
  CoordinatorEffects& effects_;
  Owner& owner_;
  Gathering gathering_{pods()};
  Referee referee_{crew_size(spec_), spec_.stall_timeout_seconds};
  Message new_entries_{Kind::Put};  // What was put since the last barrier.
  std::optional<Blame> echo_;       // A failure that a peer's may explain.
};

}  // namespace rankrun
