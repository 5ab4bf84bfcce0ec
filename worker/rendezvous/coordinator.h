#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "operator/api/messages.h"
#include "operator/api/spec.h"
#include "worker/rendezvous/gathering.h"
#include "worker/rendezvous/handshake.h"
#include "worker/rendezvous/message.h"
#include "worker/rendezvous/referee.h"

namespace rankrun {

// One attempt's decisions: when a barrier opens, what caused a failure, and what the operator is
// told. It has no socket or clock; CoordinatorServer feeds it.
class Coordinator {
 public:
  // None of these may call back into the coordinator before it returns.
  class Effects {
   public:
    virtual ~Effects() = default;
    virtual void send(int pod_index, const Message& message) = 0;
    virtual void broadcast(const Message& message) = 0;

    // The caller and attempt are left blank. The answer comes to on_verdict().
    virtual void tell_operator(Progress progress) = 0;

    // Calls on_no_cause() after this time, in place of any earlier wait.
    virtual void wait_for_cause(std::chrono::milliseconds time) = 0;
  };

  // `spec` must outlive it.
  Coordinator(const Spec& spec, Effects& effects);

  // Throws, with the reason for refusing it, if the pod has joined before or comes too late.
  void on_join(const Member& member);

  // Throws for a message that breaks the protocol.
  void on_message(int pod_index, const Message& message);

  void on_lost(int pod_index, const std::string& why);
  void on_verdict(Milestone milestone, Verdict verdict);
  void on_no_cause();

  // Once a second. With `minds_silence`, a pod that has long sent nothing is lost.
  void on_tick(bool minds_silence);

  // The outcome is announced and the operator knows it.
  bool finished() const { return state_ == State::Finished; }

 private:
  enum class State { Running, Ending, Finished };

  struct Blame {
    Failure failure;
    int pod_index = 0;
  };

  void on_all_arrived(Message arrivals);
  void on_failure(Blame blame);
  void report_waiting();
  void judge_collectives();
  void accuse(const Failure& failure);
  void keep_staging(int pod_index, const Message& staging);
  void release(const Message& for_pod_0 = {Kind::Release});
  void fail(const Blame& blame);

  const Spec& spec_;
  Effects& effects_;
  std::vector<std::optional<Member>> members_;
  Gathering gathering_;
  Referee referee_;
  std::vector<std::vector<Message>> staging_;  // By pod.
  Message new_entries_{Kind::Put};             // What was put since the last barrier.
  std::optional<Blame> echo_;                  // A failure that a peer's may explain.
  std::optional<Blame> leaver_;                // A pod whose ranks have been told to stop.
  std::vector<int> silent_ticks_;              // By pod.
  int ticks_ = 0;
  bool has_met_ = false;
  bool is_stalled_ = false;  // As the operator was last told.
  bool is_asking_ = false;   // Waiting has been sent and not answered.
  State state_ = State::Running;
};

}  // namespace rankrun
