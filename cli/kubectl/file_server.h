#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "cli/kubectl/remote_job.h"
#include "data/storage/client/client.h"

namespace rankrun::kubectl {

// Each pod takes a port-forward for each of its processes that moves files, and one to spare.
inline constexpr int kMostServedPods = 64;

// In place of a bucket: a temporary folder on this machine, which the job's pods reach through
// port-forwards (data/storage/client/client.h). The folder stays until it is removed.
class FileServer {
 public:
  // Throws AccessDenied if the user may not forward ports.
  explicit FileServer(const Target& target);

  // For the job's URIs to begin with.
  std::string uri() const;

  const std::string& folder() const { return folder_; }

  // From now on, and until it is destroyed.
  void serve(RemoteJob job);

 private:
  struct Line {
    std::jthread thread;
    std::atomic<bool> has_ended = false;
  };

  void discover(const RemoteJob& job, const std::stop_token& stop);
  void dial(const std::string& pod, const std::string& certificate);
  void answer(const std::string& pod, const std::string& certificate, const std::stop_token& stop);

  const Target target_;
  kube::Credentials credentials_;
  const std::string secret_;
  const std::string folder_;
  storage::ClientStore store_{folder_};

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, bool> has_spare_;  // By pod: a line that no process has taken yet.
  bool wants_spare_ = false;
  std::list<Line> lines_;  // Only the next thread touches it.
  std::jthread discoverer_;
};

}  // namespace rankrun::kubectl
