#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "common/api/messages.h"
#include "worker/coordinator/group.h"
#include "worker/coordinator/item_queue.h"
#include "worker/protocol/messages.h"

namespace rankrun::worker::coordinator {

// Gives each group its calls. A job without items is one group with one call, and any failure ends
// its attempt. With items, a group that fails in one starts again, a group with a bad GPU stops for
// good, and each outcome goes to the recorder. A client starts and stops its own groups, and hears
// how each has ended.
class Dispatcher final : private Group::Owner {
 public:
  // What concerns the whole attempt.
  class Owner {
   public:
    virtual ~Owner() = default;

    virtual void on_met() = 0;
    virtual void on_staged() = 0;
    virtual void on_published(const Summary& summary) = 0;
    virtual void on_failure(const Blame& blame) = 0;  // One that is no item's.
    virtual void survey(int group, Surveys::OnDone on_done) = 0;
  };

  Dispatcher(const Rules& rules, Effects& effects, Owner& owner);

  void on_group(int pod_index, const FromGroup& message);
  void on_recorder(const RecorderNews& news);
  void on_client(const FromClient& order);

  // The operator has answered Met or Staged with Proceed.
  void on_granted(Milestone milestone);

  void on_no_cause(int group);
  void on_tick();
  std::optional<Blame> long_wait() const;

  // The pods whose ranks others wait for, among the groups that have not met.
  std::set<int> late_pods() const;

  // What the recorder has stored so far, and the last failure of a try.
  const std::optional<ItemCounts>& counts() const { return counts_; }
  const std::optional<Failure>& last_failure() const { return last_failure_; }

  // As in Blame, of all groups.
  const std::vector<int>& bad_gpus() const { return bad_gpus_; }

 private:
  // A try of an item, until each rank's uploader has spoken.
  struct Try {
    ItemOutcome outcome;
    int deliveries = 0;
  };

  enum class Doing { Starting, Waiting, Computing, Ending };

  // A group, over all of its sessions.
  struct Seat {
    std::optional<Group> group;  // None once it has stopped for good.
    bool is_awaited = true;      // Until it first meets, or turns out to have a bad GPU.
    bool has_bad_gpu = false;
    Doing doing = Doing::Starting;
    std::optional<int> item;  // The one that it computes.
    int64_t seconds = 0;      // Spent on what it is doing.
    int turns = 0;
    std::map<int, Try> tries;
    int sessions = 0;
    bool awaits_stacks = false;  // It has failed, and is stopped once they are read.
    int stopping_pods = 0;
    std::optional<Failure> failure;  // Why it stops, if `item` or a client is to hear.

    bool runs() const { return group && !awaits_stacks && stopping_pods == 0; }
  };

  void on_barrier(int group, const Arrive& all) override;
  void on_failure(int group, const Blame& blame) override;
  void survey(int group, Surveys::OnDone on_done) override;

  void settle_failure(int group, const Blame& blame);
  void on_delivery(int group, Delivery delivery);
  void on_stopped(int group);
  void keep_time(int group);
  void leave_behind(int group, Blame blame);
  void count_arrival();
  void start(int group);
  void stop(int group);
  void settle(ItemOutcome outcome);
  void advance();
  void serve_recorder();
  std::string name_of(std::optional<int> item) const;

  const Rules& rules_;
  Effects& effects_;
  Owner& owner_;
  std::map<int, Seat> seats_;  // By group.
  std::optional<ItemQueue> queue_;
  std::vector<std::string> matches_;  // Of a glob.
  std::deque<int> idle_;              // The groups at Barrier::Next.
  int running_;                       // Groups that have not stopped for good.
  int awaited_;                       // Groups, and the recorder.
  std::deque<ItemOutcome> outcomes_;
  bool recorder_waits_ = false;
  bool has_given_up_ = false;
  std::optional<ItemCounts> counts_;
  std::optional<Failure> last_failure_;
  std::vector<int> bad_gpus_;
};

}  // namespace rankrun::worker::coordinator
