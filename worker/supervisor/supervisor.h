#pragma once

#include <memory>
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
  int client_socket = -1;   // For a client's job, as in client_link.h.

  // For a pool's guest or a spare: the packages that are installed, and a zygote that the job takes
  // if it fits.
  Software software;
  std::unique_ptr<ZygoteProcess>* zygote = nullptr;
};

Pod pod_for(const PodOptions& options, const Assignment& assignment);

// A pod's main process. SIGTERM is passed on to the ranks; a second one, or SIGHUP, kills them.
// In pod 0, SIGQUIT prints the stacks of all.
class Supervisor {
 public:
  // Make it before any thread.
  explicit Supervisor(PodOptions options);

  // Takes part in the job's attempts until the job ends or the pod is told to stop, and returns
  // how it has ended here. No process or port of that job is left, so another can follow.
  Outcome serve(const Assignment& assignment);

  // As a signal would, but for the job alone.
  void stop_job(Shutdown urgency);

  bool is_leaving() const { return is_leaving_; }
  net::EventLoop& loop() { return loop_; }

 private:
  class JobRun;

  void on_signal(int signal);

  const PodOptions options_;
  net::EventLoop loop_;
  Shutdown shutdown_ = Shutdown::No;
  bool is_leaving_ = false;  // A signal has come.
  bool is_orphan_ = false;   // Its launcher is gone.
  std::function<void()> on_quit_;
  net::Signals signals_;
};

// Reads the job's file and serves it, or the pool that it holds. A file that cannot be read is the
// pod's failure.
bool supervise(const PodOptions& options, const std::string& job_file, Assignment assignment);

}  // namespace rankrun::worker::supervisor
