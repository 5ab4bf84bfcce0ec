#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "worker/rank/call.h"
#include "worker/rank/pod_cache.h"

namespace rankrun::worker::rank {

// Who one rank is. All that it refers to outlives its session.
struct Rank {
  const SessionSpec& spec;
  Placement placement;
  RankLink& link;
  int pmi_fd = -1;
  std::string scratch;  // An empty folder for this rank alone.

  // Where to keep a source: with the pod, or with the one call that reads it.
  PodCache cache_for(const Fetched& call, const Source& source) const {
    return {source.is_common ? spec.pod.work_folder : call.scratch, placement.attempt};
  }
};

// The stages in which a module and a command differ, in their order. Beside an Error they may throw
// Failed, for a failure that has more to it than a reason and a message, and Accusation.
class Callee {
 public:
  virtual ~Callee() = default;

  // Adds to the record what is the same for all calls. The device is null for a command.
  virtual void meet(Device* device, output::RankRecord& record) = 0;

  // After a rehearsal, this may run on another thread while an earlier call goes on.
  virtual void fetch(Fetched& call) = 0;
  virtual void load(Fetched& call) = 0;

  // The results are in host memory. If the call has an output, there is at least one; with
  // spec.results, one for each.
  virtual runtime::Results run(const Call& call) = 0;

  virtual output::Samples time(const Benchmark& /*benchmark*/) { return {}; }

  // In place of all other stages after the meeting, for a client's job.
  virtual void serve(const Fd& /*client*/) {}

  // Whether the function has returned for this call, and the ranks have not all committed yet.
  virtual void set_returned(bool /*has_returned*/) {}

  // The communicator of the group. A command has none.
  virtual collective::Communicator* world() { return nullptr; }

  // Leaves the peers, once all have committed their last call.
  virtual void finish() {}
};

std::unique_ptr<Callee> module_callee(const Rank& rank, runtime::Runtime& runtime);
std::unique_ptr<Callee> command_callee(const Rank& rank);

// One rank's part in a session: its device, its peers, and the function that it has loaded. Each
// stage adds its time to the call's record.
class Session {
 public:
  // The call of a turn's item, as make_call() gives it.
  using Calls = std::function<Call(const std::optional<std::string>& item)>;

  Session(const SessionSpec& spec, const Placement& placement, runtime::Runtime& runtime,
          RankLink& link, int pmi_fd);

  // Meets the peers, and serves calls until there are no more.
  void serve(const Calls& calls, output::Committer& committer);

  // The same for a client's calls, which come over the socket. It never returns.
  void serve(const Fd& client);

  Device* device() const { return device_.get(); }

 private:
  double meet();
  void bind();
  Fetched fetch(Call call, const std::string& name);
  Fetched take_fetched(const Calls& calls, const Turn& turn);
  void fetch_ahead(const Calls& calls, const Turn& turn);
  void load(Fetched& call);
  runtime::Results run(Fetched& call);
  void check(Fetched& call, const runtime::Results& results) const;
  void put(Fetched& call, const runtime::Results& results, output::Committer& committer);

  const Rank rank_;
  std::unique_ptr<Device> device_;  // Null until it is bound, and for a command.
  const std::unique_ptr<Callee> callee_;
  output::RankRecord record_;  // What every call's begins with.
  std::vector<Fd> ports_;
  std::pair<int, std::future<Fetched>> ahead_;
};

// The message that reports the exception being handled, with what the device knows of it.
FromRank current_failure(Device* device);

}  // namespace rankrun::worker::rank
