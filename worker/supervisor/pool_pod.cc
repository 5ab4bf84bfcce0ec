#include "worker/supervisor/pool_pod.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <ranges>

#include "common/api/client.h"
#include "common/api/worker.h"
#include "common/base/text.h"
#include "worker/rank/processes.h"
#include "worker/supervisor/clearing.h"
#include "worker/supervisor/exporter.h"
#include "worker/supervisor/gateway.h"
#include "worker/supervisor/operator_line.h"
#include "worker/supervisor/packages.h"

namespace rankrun::worker::supervisor {
namespace {

using namespace std::chrono_literals;

// A guest that the operator no longer lists mostly ends by itself. If not, its ranks get SIGTERM,
// and then SIGKILL.
constexpr auto kEndingTime = 2s;

// The pause between questions is as in a job of this many pods, since a knock cuts it short.
constexpr int kLeastPods = 200;

class PoolPod {
 public:
  PoolPod(const PodOptions& options, const Assignment& holder)
      : options_(options),
        setup_{holder.job, pod_for(options, holder)},
        caller_(caller_of(holder)),
        line_(loop_, {options.operator_endpoint, holder.token}, pods()) {
    rank::adopt_orphans();
  }

  void run() {
    if (!prepare()) return;
    // The kubelet takes the first for the pod's readiness.
    const net::Listener probed = net::listen_on(options_.address, kPoolPort);
    const auto probes = loop_.watch(probed.socket.get(), [&] { net::accept_from(probed); });
    const Fd door = net::await_knocks(options_.address, kPoolPort);
    const auto knocks = loop_.watch(door.get(), [&] {
      std::ignore = ::recv(door.get(), nullptr, 0, 0);
      (watch_ ? *watch_ : line_).hurry();
    });
    for (std::string last;;) {
      warm_up();
      const std::optional<Location> answer = await_guest(last);
      if (!answer) return;
      const Guest& guest = answer->guest.value();
      last = guest.turn;
      serve({.job = decode_worker_job(guest.job),
             .pod_index = guest.pod_index,
             .token = guest.token,
             .work_folder = guests_folder_,
             .software = setup_.pod.software,
             .zygote = &zygote_});
      clear();
    }
  }

 private:
  int pods() const { return std::max(pod_count(setup_.job.spec), kLeastPods); }

  Caller caller_of(const Assignment& job) const {
    return {job.job.name_space, job.job.name, job.job.uid, job.pod_index, options_.uid};
  }

  std::optional<Location> ask(LocateRequest request) {
    return line_.await(std::move(request), [this] { return supervisor_.is_leaving(); });
  }

  std::optional<Location> await_guest(const std::string& last) {
    const auto metrics = export_nothing(options_.address, options_.metrics_port);
    return ask({.caller = caller_, .last_guest = last});
  }

  bool prepare() {
    std::filesystem::create_directory(guests_folder_);
    if (!has_requirements(setup_.job.spec)) return true;
    const std::optional<Location> answer = ask({.caller = caller_, .is_preparing = true});
    const auto is_stopped = [this] { return supervisor_.is_leaving(); };
    return answer && install_requirements(loop_, setup_, answer->packages, is_stopped) &&
           ask({.caller = caller_, .is_preparing = true, .packages = setup_.pod.software.packages});
  }

  // An image with no Python can still run the other runtime.
  void warm_up() try {
    if (!zygote_) zygote_ = std::make_unique<ZygoteProcess>(loop_, setup_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a guest that needs it meets the error.
  }

  void serve(Assignment guest) {
    const link::Client client(options_.operator_endpoint, guest.token);
    std::optional<Failure> failure;
    net::EventLoop::Handle timer;
    watch_.emplace(loop_, client, pods());
    watch_->locate({.caller = caller_of(guest), .is_watching = true}, [&](const Location&) {
      timer = loop_.after(guest.job.spec.client.empty() ? kEndingTime : 0s, [&] {
        supervisor_.stop_job(guest.job.spec.client.empty() ? Shutdown::Graceful : Shutdown::Now);
        timer = loop_.after(grace_period(guest.job.spec),
                            [this] { supervisor_.stop_job(Shutdown::Now); });
      });
    });

    std::optional<Gateway> gateway;
    const auto is_abandoned = std::make_shared<bool>();
    if (const std::string digest = client_of(guest.job.spec); !digest.empty()) {
      const bool is_minded = guest.pod_index == 0 && !guest.job.spec.client.empty();
      std::function<void()> on_abandoned = [this, flag = std::weak_ptr(is_abandoned)] {
        loop_.post([this, flag] {
          if (flag.expired()) return;
          *flag.lock() = true;
          supervisor_.stop_job(Shutdown::Now);
        });
      };
      guest.client_socket =
          gateway.emplace(for_clients_, guest.token, digest, is_minded ? on_abandoned : nullptr)
              .socket();
    }

    say("{} {} {}", kGuestBegins, guest.job.uid, guest.job.name);
    const Outcome outcome = supervisor_.serve(guest);
    say("{} {}", kGuestEnds, guest.job.uid);
    gateway.reset();
    timer.reset();
    watch_.reset();
    if (outcome.is_unreported) failure = outcome.failure;
    if (*is_abandoned) failure = {Reason::Interrupted, "the client has gone"};
    if (failure) report(client, caller_of(guest), *failure);
  }

  // A job's own pod would say this by exiting.
  void report(const link::Client& client, const Caller& caller, const Failure& failure) {
    OperatorLine line(loop_, client, 1);
    bool is_told = false;
    line.advance({.caller = caller, .milestone = Milestone::Failed, .failure = failure},
                 [&](Verdict) { is_told = true; });
    loop_.run_until([&] { return is_told || supervisor_.is_leaving(); });
  }

  void clear() {
    rank::end_leftovers([this](pid_t pid) { return zygote_ && pid == zygote_->id(); });
    clear_folder(guests_folder_);
    const std::string_view others = std::getenv(worker_env::kClearedFolders);
    for (const auto folder : std::views::split(others, ':')) {
      clear_folder({folder.begin(), folder.end()});
    }
    std::ignore = ::truncate(options_.failure_file.c_str(), 0);
  }

  const PodOptions& options_;
  Supervisor supervisor_{options_};
  net::EventLoop& loop_ = supervisor_.loop();
  Setup setup_;
  const Caller caller_;
  const std::string guests_folder_ = setup_.pod.work_folder + "/guest";
  const net::Listener for_clients_ = net::listen_on("127.0.0.1", kClientPort);
  OperatorLine line_;
  std::optional<OperatorLine> watch_;      // While it serves a guest.
  std::unique_ptr<ZygoteProcess> zygote_;  // Until a guest takes it.
};

}  // namespace

void hold_pool(const PodOptions& options, Assignment holder) {
  // Every guest's ranks get these too.
  for (const auto& [name, value] : std::exchange(holder.job.spec.env, {})) {
    ::setenv(name.c_str(), value.c_str(), 1);
  }
  ::setenv(worker_env::kClearedFolders, "", 0);
  PoolPod(options, holder).run();
}

}  // namespace rankrun::worker::supervisor
