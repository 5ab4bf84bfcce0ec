#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/api/messages.h"
#include "common/api/spec.h"
#include "worker/coordinator/admission.h"
#include "worker/coordinator/dispatcher.h"
#include "worker/coordinator/group.h"

namespace rankrun::worker::coordinator {

// A peer that has sent nothing for this many ticks is lost. Ticks are counted, not seconds, so a
// process that was itself held up blames nobody.
inline constexpr int kSilentTicks = 15;

// Pod 0 has a heartbeat to send and one to read for each pod.
constexpr int ticks_between_beats(int pods) { return pods > 1024 ? 3 : 1; }

// A pod that is told to stop waits this long for the coordinator to warn all.
inline constexpr int kWarningTicks = 7;

// One attempt's decisions: which pods belong to it, how it ends, and what the operator is told. It
// has no socket or clock; Server feeds it.
class Coordinator final : private Dispatcher::Owner {
 public:
  Coordinator(Rules rules, Effects& effects);

  // Throws, with the reason for refusing it, if the pod has joined before or comes too late.
  void on_join(const Member& member);

  // Throws for a message that breaks the protocol.
  void on_message(int pod_index, const FromPod& message);

  void on_lost(int pod_index, const std::string& why);
  void on_verdict(Milestone milestone, Verdict verdict);
  void on_no_cause(int group);

  // Once a second. With `minds_silence`, a pod that has long sent nothing is lost.
  void on_tick(bool minds_silence);

  // Of all ranks. It may never call back.
  void ask_stacks(Surveys::OnDone on_done) { surveys_.ask(std::nullopt, std::move(on_done)); }

  // The outcome is announced and the operator knows it.
  bool finished() const { return state_ == State::Finished; }

  // After a failure: what the pods have sent, and whether one that is still there has not.
  const LastLines& last_lines() const { return last_lines_; }
  bool awaits_lines() const { return !owing_lines_.empty(); }

 private:
  enum class State { Running, Ending, Finished };

  void on_met() override;
  void on_staged() override;
  void on_published(const Summary& summary) override;
  void on_failure(const Blame& blame) override;
  void survey(int group, Surveys::OnDone on_done) override;

  void on_leaving(const Blame& leaver);
  void on_quiet(int pod_index);
  void on_group(int pod_index, const FromGroup& message);
  void answer_client(const AskStacks& question);
  void warn();
  bool is_stopping() const { return leaver_ && !has_staged_; }
  void broadcast(const ToPod& message) { effects_.send({0, pod_count(rules_.layout)}, message); }
  void report_waiting();
  void report_stall();
  void report_items();
  void keep_staging(int pod_index, const Staging& staging);
  std::map<int, std::string> nodes_of(const std::vector<int>& pods) const;

  const Rules rules_;
  Effects& effects_;
  std::vector<std::optional<Member>> members_;
  Surveys surveys_{rules_.layout,
                   [this](PodRange pods, const ToPod& ask) { effects_.send(pods, ask); }};
  Dispatcher dispatcher_{rules_, effects_, *this};
  std::vector<std::vector<Staging>> staging_;  // By pod.
  std::optional<Blame> leaver_;                // The first pod that has been told to stop.
  std::set<int> quiet_pods_;
  std::vector<int> silent_ticks_;  // By pod.
  LastLines last_lines_;
  std::set<int> owing_lines_;
  std::optional<ItemCounts> told_counts_;
  size_t told_bad_gpus_ = 0;
  End last_word_{.is_published = true};
  int ticks_ = 0;
  bool has_met_ = false;
  bool has_staged_ = false;
  bool has_warned_ = false;
  bool is_stalled_ = false;  // As the operator was last told.
  bool is_asking_ = false;   // Waiting or Items has been sent and not answered.
  State state_ = State::Running;
};

}  // namespace rankrun::worker::coordinator
