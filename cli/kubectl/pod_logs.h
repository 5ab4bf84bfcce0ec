#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "cli/kubectl/remote_job.h"

namespace rankrun::kubectl {

struct LogLine {
  std::string time;  // RFC 3339, as the kubelet gives it.
  std::string pod;
  std::optional<int> rank;  // Among all of the job's. None for a line of the pod's own.
  std::string prefix;       // "[rank 2] ", "[group 1, rank 0] " or "[pod 2] ".
  std::string text;
};

using LogSink = std::function<void(const LogLine&)>;

// Passes on the log of a pod's worker. Throws ApiError, with the code 400 if that has not started.
// Of a pool's pod it passes on the job's own lines, until `stop`, and returns whether they have
// ended.
bool read_log(const kube::Client& client, const Job& job, const controller::PodRecord& pod,
              kube::Query query, const LogSink& sink, const std::stop_token& stop = {});

// The lines so far of these pods, in the order of their times. A pod whose log is out of reach is
// named on standard error. `tail` is for each pod, and negative for all.
std::vector<LogLine> merged_logs(const RemoteJob& job, const std::vector<RemotePod>& pods,
                                 int tail);

// Each pod that is followed takes a thread and a connection.
inline constexpr int kMostFollowedPods = 64;

// Passes on the lines of a job's pods as they come, those of later attempts too, one at a time.
class LogFollower {
 public:
  // `tail` limits what is shown of the past, unless it is negative.
  LogFollower(RemoteJob job, std::vector<int> pod_indices, int tail, LogSink sink);
  ~LogFollower();

  // For a job that has ended: waits a few seconds at most for the rest of the lines.
  void finish(const std::stop_token& stop);

 private:
  void discover();
  void add(const controller::PodRecord& pod);
  void stream(const controller::PodRecord& pod);
  bool may_say_more(const controller::PodRecord& pod) const;

  const RemoteJob job_;
  const std::vector<int> pod_indices_;
  const int tail_;
  const LogSink sink_;
  std::stop_source stop_;
  const kube::Client client_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  int streaming_ = 0;
  std::map<std::string, std::jthread> streams_;  // By the pod's UID.
  std::jthread discoverer_;
};

}  // namespace rankrun::kubectl
