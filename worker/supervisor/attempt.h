#pragma once

#include <optional>
#include <string>

#include "common/link/link.h"
#include "common/net/event_loop.h"
#include "common/net/socket.h"
#include "worker/protocol/messages.h"
#include "worker/protocol/setup.h"
#include "worker/supervisor/zygote_process.h"

namespace rankrun::worker::supervisor {

// How urgently the supervisor has been told to end.
enum class Shutdown {
  No,
  Graceful,  // The ranks get SIGTERM and as long as they take.
  Now,
};

// How long ranks get between SIGTERM and SIGKILL where no kubelet decides.
inline std::chrono::seconds grace_period(const Spec& spec) {
  return std::chrono::seconds(spec.checkpoint ? 30 : 10);
}

// What a supervisor keeps from one attempt of a job to the next.
struct JobContext {
  net::EventLoop& loop;
  const Setup& setup;
  const Caller& caller;
  const link::Client& client;
  ZygoteProcess& zygote;
  const PodMeters& meters;
  const std::optional<net::Listener>& listener;  // Pod 0's, for the coordinator.
  const Shutdown& shutdown;                      // It changes while the loop runs.
  const std::string& failure_file;
  int client_socket;
  const std::optional<net::Listener>& for_stacks;  // As for StacksPort.
  std::function<void()>& on_quit;                  // For SIGQUIT.
};

struct Outcome {
  enum class Ending {
    NotJoined,  // The coordinator was out of reach or refused the pod. No rank was started.
    Lost,       // The connection to the coordinator broke.
    Failed,
    Succeeded,  // All is published, though with a failure the job has failed by its report.
  };
  Ending ending = Ending::NotJoined;
  std::string trouble;             // With NotJoined and Lost: the cause.
  std::optional<Failure> failure;  // Failed has none if the operator stopped the attempt.
  LastLines last_lines;            // Unless it succeeded: this pod's, and in pod 0 those of all.
  bool is_unreported = false;      // The pod itself has failed, and has not told the operator.

  bool has_succeeded() const { return ending == Ending::Succeeded && !failure; }
};

// Takes this pod through one attempt, with the coordinator if it is pod 0. When it returns, the
// ranks have ended and what they staged in vain is discarded.
Outcome run_attempt(const JobContext& context, const Location& location);

}  // namespace rankrun::worker::supervisor
