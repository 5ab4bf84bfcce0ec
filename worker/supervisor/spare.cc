#include "worker/supervisor/spare.h"

#include <sys/socket.h>

#include "common/api/worker.h"
#include "common/base/text.h"
#include "worker/supervisor/exporter.h"
#include "worker/supervisor/operator_line.h"
#include "worker/supervisor/packages.h"

namespace rankrun::worker::supervisor {
namespace {

// The pause between questions is as in a job of this many pods, since a knock cuts it short.
constexpr int kAsIfPods = 40;

class Spare {
 public:
  Spare(Supervisor& supervisor, const PodOptions& options, const Assignment& assignment)
      : supervisor_(supervisor),
        options_(options),
        setup_{assignment.job, pod_for(options, assignment)},
        caller_{setup_.job.name_space, setup_.job.name, setup_.job.uid, assignment.pod_index,
                options.uid},
        line_(loop_, {options.operator_endpoint, assignment.token}, kAsIfPods) {
    setup_.pod.index = 0;  // Its ranks' share of the CPUs is that of a full pod.
  }

  // False if this pod is to end.
  bool await_place(Assignment& assignment, std::unique_ptr<ZygoteProcess>& zygote) {
    if (has_requirements(setup_.job.spec)) {
      const std::optional<Location> answer = ask({.caller = caller_, .is_preparing = true});
      const auto is_stopped = [this] { return supervisor_.is_leaving(); };
      if (!answer || !install_requirements(loop_, setup_, answer->packages, is_stopped))
        return false;
    }
    const Spec& spec = setup_.job.spec;
    zygote = std::make_unique<ZygoteProcess>(loop_, setup_);
    if (spec.command.empty()) zygote->order(Warm{spec.device, spec.runtime});
    listen();
    say("standing by as a spare");
    const std::optional<Location> answer = ask({.caller = caller_});
    if (!answer) return false;
    assignment.pod_index = answer->pod_index.value();
    assignment.software = setup_.pod.software;
    say("taking the place of pod {}", assignment.pod_index);
    return true;
  }

 private:
  // On the host's network another pod may have the port. Asking then takes up to 2 s longer.
  void listen() try {
    metrics_ = export_nothing(options_.address, options_.metrics_port);
    door_ = net::await_knocks(options_.address, kPoolPort);
    knocks_ = loop_.watch(door_.get(), [this] {
      std::ignore = ::recv(door_.get(), nullptr, 0, 0);
      line_.hurry();
    });
  } catch (const Error& error) {
    say("{}", error.what());
  }

  std::optional<Location> ask(LocateRequest request) {
    return line_.await(std::move(request), [this] { return supervisor_.is_leaving(); });
  }

  Supervisor& supervisor_;
  const PodOptions& options_;
  net::EventLoop& loop_ = supervisor_.loop();
  Setup setup_;
  const Caller caller_;
  OperatorLine line_;
  std::unique_ptr<net::HttpServer> metrics_;
  Fd door_;
  net::EventLoop::Handle knocks_;
};

}  // namespace

bool stand_by(Supervisor& supervisor, const PodOptions& options, Assignment assignment) {
  std::unique_ptr<ZygoteProcess> zygote;
  if (!Spare(supervisor, options, assignment).await_place(assignment, zygote)) return true;
  assignment.zygote = &zygote;
  return supervisor.serve(assignment).has_succeeded();
}

}  // namespace rankrun::worker::supervisor
