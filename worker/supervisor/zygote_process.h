#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>

#include "common/base/meters.h"
#include "common/base/process.h"
#include "worker/protocol/setup.h"
#include "worker/supervisor/log_forwarder.h"

namespace rankrun::worker::supervisor {

// The variables that all of a pod's ranks start with: the supervisor's own without the token
// and another launcher's, spec.env, and, where those leave them unset, the sizes of thread pools.
Environment rank_environment(const Setup& setup);

// The interpreter that RANKRUN_PYTHON names, or else python3 on PATH. Throws MissingRuntime.
std::string find_python(const Environment& environment);

// The supervisor's end of the zygote (worker/zygote/zygote.h). If that process ends once it has a
// job, the loop throws: the pod can start no more ranks.
class ZygoteProcess {
 public:
  // For this job, or if it is a pool's holder, for a guest that it fits.
  ZygoteProcess(net::EventLoop& loop, const Setup& setup);

  // Whether it was started as one for this job would be.
  bool fits(const Setup& setup) const;

  void adopt(const Setup& setup, const PodMeters& meters);
  pid_t id() const { return process_.id(); }

  // Returns at once. Orders wait their turn while the zygote loads its libraries.
  void order(const ToZygote& order, std::span<const int> descriptors = {});

  // Called for each rank that ends.
  std::function<void(const RankExit&)> on_exit;

 private:
  ZygoteProcess(net::EventLoop& loop, const Setup& setup, std::pair<Fd, Fd> channel,
                std::pair<Fd, Fd> output);
  void receive();

  net::EventLoop& loop_;
  const Process::Options options_;
  Fd channel_;
  LogForwarder output_;
  Process process_;
  net::EventLoop::Handle watch_;
};

}  // namespace rankrun::worker::supervisor
