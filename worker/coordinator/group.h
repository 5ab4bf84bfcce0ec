#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <vector>

#include "common/api/messages.h"
#include "common/api/spec.h"
#include "worker/coordinator/checkpoints.h"
#include "worker/coordinator/referee.h"
#include "worker/coordinator/surveys.h"
#include "worker/protocol/link.h"

namespace rankrun::worker::coordinator {

// The slice of a job that its coordinator needs.
struct Rules {
  Layout layout;
  std::optional<int64_t> stall_timeout_seconds;
  int64_t start_deadline_seconds = 0;
  std::optional<Items> items;
  int backoff_limit = 0;         // Of each item.
  bool has_own_modules = false;  // Each item has one.
  std::map<int, int> oom_items;  // As in the status.
  bool has_client = false;
  bool has_deadline = false;
  int attempt = 1;
};

Rules rules_of(const Spec& spec, std::map<int, int> oom_items = {}, int attempt = 1);

using PodRange = RankRange;

// What a coordinator can do. None of these may call back into it before it returns.
class Effects {
 public:
  virtual ~Effects() = default;

  // To those of the pods that have joined.
  virtual void send(PodRange pods, const ToPod& message) = 0;

  // The caller and attempt are left blank. The answer comes to on_verdict().
  virtual void tell_operator(Progress progress) = 0;

  // Calls on_no_cause(group) after this time, in place of the group's earlier wait.
  virtual void wait_for_cause(int group, std::chrono::milliseconds time) = 0;
};

// A failure, and the pod that it comes from.
struct Blame {
  Failure failure;
  int pod_index = 0;
  std::vector<int> bad_gpus;  // With a DeviceError: the pod of each rank whose GPU has failed.
};

// The coordinator's side of one session of a group: its store, its barriers, its collectives, and
// which of its failures is the cause.
class Group {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;

    // All have arrived at a barrier that the group cannot open by itself.
    virtual void on_barrier(int group, const Arrive& all) = 0;
    virtual void on_failure(int group, const Blame& blame) = 0;

    // Calls back only if this session of the group still runs.
    virtual void survey(int group, Surveys::OnDone on_done) = 0;
  };

  Group(const Rules& rules, int index, Effects& effects, Owner& owner);

  // These throw for a message that breaks the protocol.
  void take(int /*pod_index*/, const Put& entry) { new_entries_.push_back(entry); }
  void take(int /*pod_index*/, const Standing& standing) { referee_.take(standing); }
  void take(int /*pod_index*/, const MpiUse& use) { mpi_watch_.take(use); }
  void take(int /*pod_index*/, const Accusation& accusation) { accuse(accusation.failure); }
  void take(int pod_index, const Arrive& arrival);
  void take(int pod_index, const Failed& failed);
  void take(int pod_index, const Waited& waited) { waited_[pod_index] = waited.seconds; }
  void take(int pod_index, const StoppingCalls& calls);
  void take(int /*pod_index*/, const CheckpointCall& call);
  void take(int pod_index, const Share& share) { checkpoints_.take(pod_index, share); }
  void take(int /*pod_index*/, const Decision& decision);

  void on_no_cause();

  // Once a second, while it serves a call.
  void judge_collectives();

  // The wait that has lasted long, if one has.
  std::optional<Blame> long_wait() const;

  // Opens the barrier, with a Release or a Turn.
  void release(GroupOrder order = Release{});
  void send(GroupOrder order) { send(pods_, std::move(order)); }

  PodRange pods() const { return pods_; }
  bool awaits(int pod_index) const { return gathering_.awaits(pod_index - pods_.first); }

 private:
  int pod_of(int rank) const { return pod_of_rank(rules_.layout, first_ + rank); }
  void send(PodRange pods, GroupOrder order);
  void share_entries();
  void on_all_arrived(Arrive all);
  void accuse(const Failure& failure);
  void judge_waits();
  void find_cause();

  const Rules& rules_;
  const int index_;
  const int first_ = ranks_of_group(rules_.layout, index_).first;
  const int size_ = ranks_of_group(rules_.layout, index_).count;
  const PodRange pods_{pod_of(0), pod_of(size_ - 1) - pod_of(0) + 1};
  Effects& effects_;
  Owner& owner_;
  Gathering gathering_{pods_.count};
  Referee referee_{size_, rules_.stall_timeout_seconds};
  MpiWatch mpi_watch_;
  std::vector<Put> new_entries_;
  Checkpoints checkpoints_{
      rules_.layout, [this](PodRange pods, GroupOrder order) { send(pods, std::move(order)); }};
  std::map<int, int64_t> stopping_calls_;  // By pod, as the next.
  std::map<int, int64_t> waited_;
  std::optional<Failure> long_hang_;
  int ticks_to_survey_ = 0;
  std::optional<Blame> echo_;  // A failure that a peer's may explain.
  Echo echo_kind_ = Echo::None;
  int echo_doubt_ = 0;
};

}  // namespace rankrun::worker::coordinator
