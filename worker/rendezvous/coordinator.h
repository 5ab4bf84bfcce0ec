#pragma once

#include <optional>
#include <vector>

#include "worker/rendezvous/crew.h"
#include "worker/rendezvous/dispatcher.h"
#include "worker/rendezvous/handshake.h"

namespace rankrun {

// One attempt's decisions: which pods belong to it, how it ends, and what the operator is told. It
// has no socket or clock; CoordinatorServer feeds it.
class Coordinator final : private Crew::Owner {
 public:
  using Effects = CoordinatorEffects;

  // `spec` must outlive it.
  Coordinator(const Spec& spec, Effects& effects);

  // Throws, with the reason for refusing it, if the pod has joined before or comes too late.
  void on_join(const Member& member);

  // Throws for a message that breaks the protocol.
  void on_message(int pod_index, const Message& message);

  void on_lost(int pod_index, const std::string& why);
  void on_verdict(Milestone milestone, Verdict verdict);
  void on_no_cause(int crew = 0);

  // Once a second. With `minds_silence`, a pod that has long sent nothing is lost.
  void on_tick(bool minds_silence);

  // The outcome is announced and the operator knows it.
  bool finished() const { return state_ == State::Finished; }

 private:
  enum class State { Running, Ending, Finished };

  void on_barrier(int crew, const Message& arrivals) override;
  void on_failure(int crew, const Blame& blame) override;
  void on_addressed(int pod_index, const Message& message);
  void conclude(Summary summary);
  void report_waiting();
  void report_stall();
  void report_items();
  void keep_staging(int pod_index, const Message& staging);
  void fail(const Blame& blame);

  Effects& effects_;
  std::vector<std::optional<Member>> members_;
  std::optional<Crew> crew_;  // A job has this, or with items the dispatcher.
  std::optional<Dispatcher> dispatcher_;
  std::vector<std::vector<Message>> staging_;  // By pod.
  std::optional<Blame> leaver_;                // A pod whose ranks have been told to stop.
  std::vector<int> silent_ticks_;              // By pod.
  std::optional<ItemCounts> told_counts_;
  Message last_word_{Kind::Succeed};
  int ticks_ = 0;
  bool has_met_ = false;
  bool is_stalled_ = false;  // As the operator was last told.
  bool is_asking_ = false;   // Waiting or Items has been sent and not answered.
  State state_ = State::Running;
};

}  // namespace rankrun
