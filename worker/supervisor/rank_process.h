#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/protocol/setup.h"
#include "worker/supervisor/log_forwarder.h"
#include "worker/supervisor/pmi.h"
#include "worker/supervisor/rank_socket.h"
#include "worker/supervisor/stack_reader.h"
#include "worker/supervisor/zygote_process.h"

namespace rankrun::worker::supervisor {

// Where and for which attempt processes are started.
struct Workplace {
  net::EventLoop& loop;
  ZygoteProcess& zygote;
  StackReader& reader;
  const SessionSpec& spec;
  int attempt;
  int client_socket = -1;  // For a ClientLink.

  // `rank` is among all of the job's.
  Placement place(int rank, std::optional<int> group = {}) const {
    return protocol::place(spec.layout, spec.pod, rank, attempt, group);
  }
};

// The supervisor's end of one rank: its control socket, its PMI socket and its output.
class RankProcess final : private PmiHost {
 public:
  // What the rank needs of its session.
  class Peers {
   public:
    virtual ~Peers() = default;
    virtual std::string store_name() const = 0;
    virtual void put(const Put& entry) = 0;
    virtual std::optional<std::string> get(const std::string& key) const = 0;
    virtual void arrive(int local_rank, const Arrive& arrival) = 0;
    virtual void tell(const GroupNews& news) = 0;
    virtual void note(const Staging& staging) = 0;
    virtual void show(const std::string& line) = 0;  // To the client.
    virtual bool expects_exits() const = 0;
    virtual void fail(Failed failed) = 0;

    // A rank has begun to wait, at a barrier or after its failure.
    virtual void on_idle() = 0;

    // Any but a crash.
    virtual void serve(int local_rank, const Request& request) = 0;
  };

  // Has the zygote start the rank. `socket` leads to its uploader or client, if it has one.
  RankProcess(const Workplace& place, const Placement& placement, Peers& peers, const Fd& socket);

  // Lets the rank go on from the barrier at which it waits.
  void release(const ToRank& message);

  // The zygote has seen the process end, or stay stopped. That is reported as a
  // failure.
  void on_exit(const RankExit& exit);
  bool has_exited() const { return has_exited_; }

  // It has exited or failed, and will come to no more barriers.
  bool is_lost() const { return has_exited_ || has_given_up_; }

  // Its code does not run, and will not by itself.
  bool is_resting() const { return has_exited_ || waits_; }

  // Sends SIGTERM to its processes. If one has called stopping(), only that one gets it, and only
  // if it has a handler: to end a data loader or a shell around it would end the program too.
  void warn() const;

  // All ranks have called for the checkpoint.
  void end_checkpoint_wait() { checkpoint_called_.reset(); }

  // What is known without reading its stack. The pose is unknown unless it overrides the reader's.
  Sighting as_known() const;

  // None if there is nothing more to read.
  std::optional<Target> target() const;

  int rank() const { return placement_.rank; }

  // Has the rank exit, if it waits.
  void end_wait();

  std::string last_lines();

  // Reports the failure as this rank's, unless it has failed already.
  void fail(Failure failure);

  // What its MPI does, by PMI or PMIx.
  void begin() override;
  void end() override { ++mpi_.ends; }
  void abort(int exit_code) override;

 private:
  void on_message(const FromRank& message);
  void on_request(const Request& request);
  void on_line(const std::string& line);
  Echo recent_echo() const;
  std::string crash_stack(const Failure& failure) const;
  void read_pmi(std::string_view& bytes);
  void arrive(const Arrive& arrival);
  bool starts_own_mpi() const;

  std::string store_name() const override { return peers_.store_name(); }
  void put(const std::string& key, const std::string& value) override { peers_.put({key, value}); }
  std::optional<std::string> get(const std::string& key) override { return peers_.get(key); }
  void enter_barrier() override;

  using Clock = net::EventLoop::Clock;

  const Workplace& place_;
  const SessionSpec& spec_;
  Placement placement_;
  Peers& peers_;
  std::optional<net::Connection> control_;
  std::optional<net::Connection> pmi_;
  std::optional<LogForwarder> output_;
  RankSocket socket_;
  long earlier_oom_kills_;
  pid_t pid_ = 0;
  pid_t stopping_caller_ = 0;
  std::optional<Clock::time_point> checkpoint_called_;
  const std::shared_ptr<std::vector<Stack>> crashes_ = std::make_shared<std::vector<Stack>>();
  Echo echo_ = Echo::None;  // In its output.
  Clock::time_point echoed_;
  bool uses_open_mpi_ = false;
  bool has_returned_ = false;
  std::optional<Gpu> gpu_;  // Once the rank has bound it.
  MpiUse mpi_{placement_.rank};
  bool waits_ = false;  // On its control socket.
  bool waits_in_pmi_ = false;
  bool has_given_up_ = false;
  bool has_failed_ = false;
  bool has_exited_ = false;
};

}  // namespace rankrun::worker::supervisor
