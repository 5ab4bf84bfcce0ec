#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/supervisor/lookout.h"
#include "worker/supervisor/rank_process.h"
#include "worker/supervisor/session.h"

namespace rankrun::worker::supervisor {

// All that a pod runs in one attempt: a session for each group that has ranks in it, and with items
// the recorder in pod 0. A group stops and starts again without disturbing the others.
class PodProcesses {
 public:
  // The kernel may kill a whole container for memory. So `termination_file`, unless it is empty,
  // names the items that the pod computes for as long as this lives.
  PodProcesses(const Workplace& place, Sender to_coordinator, const std::string& termination_file);
  ~PodProcesses();

  // From the coordinator.
  void take(const ToGroup& message);
  void take(const ToRecorder& message) { recorder_.value().send<ToRecorder>(message); }
  void take(const AskStacks& question) { lookout_.take(question); }
  void take(const ToClient& news) { client_.value().tell(news); }
  void take(const Staging& staging) { others_staging_.push_back(staging); }

  // All is published, so those that wait at their last barrier may end.
  void release();

  // These are as for a Session, and for all of them.
  void on_exit(const RankExit& exit);
  void warn(bool with_others);
  bool is_quiet() const;
  void expect_exits();
  void end_waits();
  bool have_exited() const;
  LastLines last_lines();

  // What they staged, and what the coordinator has left to this pod.
  std::vector<Staging> staging();

 private:
  void start(int group);
  void stop(int group);
  void notice_end(int group);
  void note_items() const;
  void fail(std::string message);

  const Workplace place_;
  const Sender to_coordinator_;
  const Fd termination_file_;
  std::optional<ClientLink> client_;
  std::map<int, Session> sessions_;                 // By group, as the next two are.
  std::map<int, net::EventLoop::Handle> stopping_;  // Each with its deadline.
  std::map<int, int> starts_;
  Lookout lookout_{place_, sessions_, to_coordinator_};
  std::optional<Helper> recorder_;
  std::vector<Staging> others_staging_;
  bool expects_exits_ = false;
  bool is_published_ = false;
};

}  // namespace rankrun::worker::supervisor
