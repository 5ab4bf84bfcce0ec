#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "worker/rendezvous/crew.h"
#include "worker/rendezvous/item_queue.h"

namespace rankrun {

// The coordinator's part in a job with items. It hands them to the crews, restarts a crew that
// fails, and passes each outcome to the keeper.
//
// The keeper stands before the coordinator as a crew does without items: `owner` hears of its
// barriers Met, once all crews have met too, Commit and Done. It also hears of each failure that is
// no item's, which ends the attempt.
class Dispatcher final : private Crew::Owner {
 public:
  Dispatcher(const Spec& spec, CoordinatorEffects& effects, Crew::Owner& owner);

  // Throws for a message that breaks the protocol.
  void on_message(int pod_index, int crew, const Message& message);
  void on_no_cause(int crew);
  void on_tick();
  std::optional<Blame> long_wait() const;

  void release_keeper(std::vector<std::string> fields = {});

  // What the keeper has recorded so far, and the last failure of a try.
  const std::optional<ItemCounts>& counts() const { return counts_; }
  const std::optional<Failure>& last_failure() const { return last_failure_; }

 private:
  // A try of an item, until each rank's porter has spoken.
  struct Try {
    ItemOutcome outcome;
    int deliveries = 0;
  };

  enum class Doing { Starting, Waiting, Computing, Ending };

  struct Group {
    std::optional<Crew> crew;  // None once it has stopped for good.
    bool has_ever_met = false;
    Doing doing = Doing::Starting;
    std::optional<int> item;  // The one that it computes.
    int64_t seconds = 0;      // Spent on what it is doing.
    int turns = 0;
    std::map<int, Try> tries;
    int stopping_pods = 0;
    std::optional<Failure> failure;  // Why it stops, if `item` is to blame.
  };

  void on_barrier(int crew, const Message& arrivals) override;
  void on_failure(int crew, const Blame& blame) override;
  void on_keeper(const Message& message);
  void on_delivery(int crew, Delivery delivery);
  void on_stopped(int crew);
  void on_crew(int pod_index, int crew, const Message& message);
  void keep_time(int crew);
  void count_arrival();
  void stop(int crew);
  void settle(ItemOutcome outcome);
  void advance();
  void serve_keeper();

  const Spec& spec_;
  CoordinatorEffects& effects_;
  Crew::Owner& owner_;
  std::vector<Group> groups_;
  std::optional<ItemQueue> queue_;
  std::deque<int> idle_;  // The crews at Barrier::Next.
  int running_;           // Crews that have not stopped for good.
  int awaited_;           // Crews that have never met, and the keeper.
  std::deque<std::string> outcomes_;
  bool keeper_waits_ = false;
  bool has_given_up_ = false;
  std::optional<ItemCounts> counts_;
  std::optional<Failure> last_failure_;
};

}  // namespace rankrun
