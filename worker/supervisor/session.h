#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "worker/protocol/link.h"
#include "worker/supervisor/client_link.h"
#include "worker/supervisor/helper.h"
#include "worker/supervisor/pmix.h"
#include "worker/supervisor/rank_process.h"
#include "worker/supervisor/saver_link.h"
#include "worker/supervisor/stop_calls.h"

namespace rankrun::worker::supervisor {

using Sender = std::function<void(const FromPod&)>;

// The processes of one session in one pod: a group's ranks, and with items an uploader for each. It
// speaks for all of them to the coordinator, and answers their reads from a copy of the store, so
// the coordinator's load grows with pods and not with ranks.
class Session final : private RankProcess::Peers, private PmixGroup::Host {
 public:
  // Starts them. The group has had `earlier` sessions in this attempt. `on_uploader_end` is as for
  // a Helper. `client` is null unless the job has one.
  Session(const Workplace& place, int group, int earlier, Sender to_coordinator,
          const std::function<void(bool)>& on_uploader_end, const ClientLink* client);
  ~Session() override;

  // From the coordinator.
  void take(const Entries& entries);
  void take(const Release& release);
  void take(const Turn& turn);
  void take(const Accusation& accusation);
  void take(const StoppingCalls& calls) { stop_calls_.settle(calls.count); }
  void take(const TakeCheckpoint& order);
  void take(const Shares& shares) { saver_.value().take(shares); }
  void take(const Decision& decision) { saver_.value().take(decision); }

  // Tells the ranks to stop. Unless `with_others`, no other pod's are told.
  void warn(bool with_others);

  // As for the message of that name.
  bool is_quiet() const;

  const std::deque<RankProcess>& ranks() const { return ranks_; }

  void on_exit(const RankExit& exit);

  // From now on a rank's end is expected, and no failure.
  void expect_exits();

  // The attempt cannot succeed. A rank that waits for others, now or later, exits.
  void end_waits();

  bool have_ranks_exited() const;
  bool has_ended() const;  // The uploaders too.
  LastLines last_lines();

  // Adds what is to be cleaned up if the attempt fails.
  void add_staging(std::vector<Staging>& all);

  // The one that its ranks compute.
  std::optional<int> item() const { return item_; }

 private:
  std::string store_name() const override { return store_name_; }
  void put(const Put& entry) override;
  std::optional<std::string> get(const std::string& key) const override;
  void arrive(int local_rank, const Arrive& arrival) override;
  void tell(const GroupNews& news) override { to_coordinator_(FromGroup{group_, news}); }
  void note(const Staging& staging) override;
  void show(const std::string& line) override { to_coordinator_(Output{line}); }
  bool expects_exits() const override { return expects_exits_; }
  void fail(Failed failed) override;
  void serve(int local_rank, const Request& request) override;
  void on_idle() override;

  void on_init(int rank) override { process_of(rank).begin(); }
  void on_finalize(int rank) override { process_of(rank).end(); }
  void on_abort(int rank, int exit_code) override { process_of(rank).abort(exit_code); }
  void on_fence(const std::string& data) override;

  RankProcess& process_of(int rank) {
    return ranks_.at(rank - range_.first % ranks_of_group(spec_.layout, group_).count);
  }

  const SessionSpec& spec_;
  const int group_;
  const RankRange range_ = ranks_of_group_in_pod(spec_.layout, group_, spec_.pod.index);
  const std::string store_name_;
  const Sender to_coordinator_;
  std::unordered_map<std::string, std::string> store_;
  Gathering gathering_{range_.count};
  Barrier barrier_ = Barrier::Plain;  // The last at which a rank arrived.
  std::deque<Helper> uploaders_;
  std::vector<Fd> to_uploaders_;  // The ranks' ends.
  std::deque<RankProcess> ranks_;
  StopCalls stop_calls_{range_.count};
  std::optional<SaverLink> saver_;
  bool is_saver_done_ = false;
  std::optional<PmixGroup> pmix_;  // For a command on several ranks.
  std::vector<Staging> staging_;   // The ranks' own.
  std::optional<int> item_;
  bool expects_exits_ = false;
  bool ends_waits_ = false;
};

}  // namespace rankrun::worker::supervisor
