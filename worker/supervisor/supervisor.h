#pragma once

#include <string>

#include "worker/supervisor/attempt.h"

namespace rankrun::worker::supervisor {

// Who a pod is, for as long as it lives. The values are those of common/api/worker.h.
struct PodOptions {
  std::string operator_endpoint;
  std::string name;
  std::string uid;
  std::string address;
  std::string node;
  std::string failure_file;
  int metrics_port = 0;
  pid_t launcher = 0;  // In a local run, the parent process. The supervisor ends with it.
};

// A pod's part in one job.
struct Assignment {
  Job job;
  int pod_index = 0;
  std::string token;
  std::string work_folder;  // No other job has used it. In a local run it is made and removed.
};

// A pod's main process. SIGTERM is passed on to the ranks; a second one, or SIGHUP, kills them.
class Supervisor {
 public:
  // Make it before any thread.
  explicit Supervisor(PodOptions options);

  // Takes part in the job's attempts until the job ends or the pod is told to stop, and returns
  // whether the job succeeded. No process or port of that job is left, so another can follow.
  bool serve(const Assignment& assignment);

 private:
  class JobRun;

  void on_signal(int signal);

  const PodOptions options_;
  net::EventLoop loop_;
  Shutdown shutdown_ = Shutdown::No;
  bool is_orphan_ = false;  // Its launcher is gone.
  net::Signals signals_;
};

// Reads the job's file and serves it. A file that cannot be read is the pod's failure.
bool supervise(const PodOptions& options, const std::string& job_file, Assignment assignment);

}  // namespace rankrun::worker::supervisor
