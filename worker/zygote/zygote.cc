#include "worker/zygote/zygote.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <map>

#include "common/base/crypto.h"
#include "common/base/meters.h"
#include "worker/checkpoint/saver.h"
#include "worker/collective/connect.h"
#include "worker/output/fingerprints.h"
#include "worker/output/helpers.h"
#include "worker/protocol/requests.h"
#include "worker/rank/crash.h"
#include "worker/rank/processes.h"
#include "worker/rank/session.h"

namespace rankrun::worker::zygote {
namespace {

using Role = Spawn::Role;

constexpr const char* kForClients = "serve";  // The package rankrun/_serve.

// Loads the libraries that the job's ranks will need, in a way that leaves the process able to
// fork. What cannot be loaded is left for each rank to find and report.
void preload(const Setup& setup, runtime::Runtime& runtime) try {
  const Spec& spec = setup.job.spec;
  const Placement first = place(spec, setup.pod, ranks_of_pod(spec, setup.pod.index).first, 1);
  if (spec.command.empty()) {
    // First, since it may bring an NCCL of its own.
    runtime.preload(spec.client.empty() ? spec.runtime : kForClients, spec.device);
    collective::preload_transport(spec.device, first);
  } else if (spec.device == DeviceKind::Cuda) {
    collective::configure_nccl(first);
  }
  preload_device(spec.device);
  sha256("");  // OpenSSL sets itself up at its first use.
  const auto preload_scheme = [&](const std::string& uri) {
    storage::preload({uri, setup.pod.base_folder});
  };
  preload_scheme(spec.module);
  if (spec.checkpoint) preload_scheme(spec.checkpoint->uri);
  for (const auto* uris : {&spec.inputs, &spec.outputs}) {
    if (!uris->empty()) preload_scheme(uris->front());
  }
  for (const Argument& each : spec.arguments) preload_scheme(each.uri);
  for (const Result& each : spec.results) preload_scheme(each.uri);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): each rank meets the error again.
}

// One rank's life. It returns only when its session has ended well. A rank that fails tells its
// supervisor and waits to be killed, with its connections open so that no peer fails in its wake.
void run_rank(const Setup& setup, const Placement& placement, runtime::Runtime& runtime, Fd socket,
              int pmi_fd, Fd uploader_or_client) {
  // Never destroyed: the process ends at once, and unloading user code could only go wrong.
  static auto* const link = new RankLink(std::move(socket));
  static const auto* const spec = new SessionSpec(session_spec(setup, placement));
  static rank::Session* session = nullptr;
  static output::Committer* committer = nullptr;
  try {
    link->send(Started{::getpid()});
    session = new rank::Session(*spec, placement, runtime, *link, pmi_fd);
    if (spec->has_client) return session->serve(uploader_or_client);
    committer =
        (spec->has_items ? output::item_committer(placement, *link, std::move(uploader_or_client))
                         : output::job_committer(setup, placement, *link))
            .release();
    static auto* const fingerprints = new output::Fingerprints(setup);
    const auto make_call = [&](const std::optional<std::string>& item) {
      rank::Call call = rank::make_call(setup, placement, item);
      if (spec->has_items) call.fingerprint = fingerprints->of(placement.rank, call.item);
      return call;
    };
    session->serve(make_call, *committer);
    return;
  } catch (...) {
    std::fflush(nullptr);
    link->send(rank::current_failure(session == nullptr ? nullptr : session->device()));
  }
  try {
    while (!std::holds_alternative<Exit>(link->receive())) {
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a rank ends with its supervisor.
  }
  ::_exit(1);
}

struct Child {
  Spawn order;
  rank::StopWatcher watcher;
};

class Zygote {
 public:
  Zygote(runtime::Runtime& runtime, Fd channel, std::vector<Fd> adopted)
      : runtime_(runtime),
        setup_(read_setup(adopted.at(0))),
        meters_(std::move(adopted.at(1)), ranks_.count),
        channel_(std::move(channel)) {
    rank::adopt_orphans();  // A rank keeps its own while it lives.
    ::setenv(kSupervisorVariable, std::to_string(::getppid()).c_str(), 1);
    ::sigemptyset(&child_signal_);
    ::sigaddset(&child_signal_, SIGCHLD);
    ::sigprocmask(SIG_BLOCK, &child_signal_, nullptr);
    child_events_ = Fd(checked(::signalfd(-1, &child_signal_, SFD_CLOEXEC), "watch for exits"));
  }

  ~Zygote() {
    kill({SIGKILL});
    for (const auto& [pid, child] : children_) ::waitpid(pid, nullptr, 0);
    rank::end_leftovers();
  }

  void serve() {
    preload(setup_, runtime_);
    std::array<pollfd, 2> watched{{{channel_.get(), POLLIN}, {child_events_.get(), POLLIN}}};
    while (true) {
      const int ready =
          checked(TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), 1000)), "poll");
      if (ready == 0) report_stopped();
      if (watched[1].revents != 0) reap();
      if (watched[0].revents == 0) continue;

      std::vector<Fd> descriptors;
      const std::optional<std::string> packet = net::receive_packet(channel_.get(), descriptors);
      if (!packet) return;
      match(
          decode<ToZygote>(*packet), [&](const Spawn& order) { start(order, descriptors); },
          [&](const Kill& order) { kill(order); }, [](const auto&) { throw wire::malformed(); });
    }
  }

 private:
  void start(const Spawn& order, std::vector<Fd>& descriptors) {
    std::fflush(nullptr);
    if (order.role == Role::Rank) {
      meters_of(order).enter(Stage::Start);
      meters_of(order).is_alive = true;
      meters_of(order).has_lost_link = false;
    }
    const pid_t pid = checked(runtime_.fork(), "start a rank");
    // Both sides make the group, so that it exists whichever runs first.
    ::setpgid(pid, pid);
    if (pid == 0) become(order, descriptors);
    children_[pid] = {order};
  }

  [[noreturn]] void become(const Spawn& order, std::vector<Fd>& descriptors) noexcept {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::sigprocmask(SIG_UNBLOCK, &child_signal_, nullptr);
    channel_ = Fd();
    child_events_ = Fd();
    if (order.role != Role::Cleanup) use_meters(meters_of(order));
    if (order.role != Role::Rank && order.role != Role::Cleanup) {
      // A pod's SIGTERM is for the ranks: what they have finished is still delivered and recorded.
      std::signal(SIGTERM, SIG_IGN);
      std::signal(SIGPIPE, SIG_IGN);
    }
    descriptors.resize(4);
    Fd& link = descriptors[0];
    switch (order.role) {
      case Role::Rank:
        ::dup2(descriptors[2].get(), STDOUT_FILENO);
        ::dup2(descriptors[2].get(), STDERR_FILENO);
        std::setvbuf(stdout, nullptr, _IOLBF, 0);
        descriptors[2] = Fd();
        rank::adopt_orphans();
        rank::allow_reading();
        run_rank(setup_, order.placement, runtime_, std::move(link), descriptors[1].get(),
                 std::move(descriptors[3]));
        break;
      case Role::Uploader:
        output::run_uploader(setup_, order.placement, std::move(link), std::move(descriptors[1]));
        break;
      case Role::Recorder:
        output::run_recorder(setup_, order.placement.attempt, std::move(link));
        break;
      case Role::Saver:
        checkpoint::run_saver(setup_, order.placement.attempt, std::move(link));
        break;
      case Role::Cleanup:
        output::run_cleanup(setup_.job.uid, order.placement.attempt, std::move(link));
        break;
    }
    std::fflush(nullptr);
    ::_exit(0);
  }

  void kill(const Kill& order) const {
    for (const auto& [pid, child] : children_) {
      const auto& [role, placement] = child.order;
      const bool is_meant = role == Role::Rank && placement.group == order.group &&
                            placement.rank == order.rank.value_or(placement.rank);
      if (!order.group || is_meant) ::kill(-pid, order.signal);
    }
  }

  void reap() {
    signalfd_siginfo event{};
    checked(::read(child_events_.get(), &event, sizeof event), "watch for exits");
    // A child is reaped only after its group is killed: until then nobody can reuse its id.
    for (siginfo_t ended{};
         ::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0;
         ended = {}) {
      const auto child = children_.extract(ended.si_pid);
      if (child) ::kill(-ended.si_pid, SIGKILL);
      int status = 0;
      ::waitpid(ended.si_pid, &status, 0);
      if (!child) continue;
      rank::end_leftovers([this](pid_t pid) { return children_.contains(pid); });
      const Spawn& order = child.mapped().order;
      if (order.role == Role::Rank) {
        meters_of(order).is_alive = false;
        meters_of(order).collective_time.stop();
      }
      report(order, status);
    }
  }

  void report_stopped() {
    for (auto& [pid, child] : children_) {
      const std::optional<int> status = child.watcher.check(pid);
      if (!status) continue;
      report(child.order, *status);
      // The supervisor learns of any other child only by its socket's end.
      if (child.order.role != Role::Rank) ::kill(pid, SIGKILL);
    }
  }

  void report(const Spawn& order, int wait_status) const {
    if (order.role != Role::Rank) return;
    const RankExit exit{order.placement, wait_status, meters_of(order).has_lost_link};
    net::send_packet(channel_.get(), encode(FromZygote{exit}));
  }

  // An uploader counts with its rank, and the recorder with rank 0.
  Meters& meters_of(const Spawn& order) const {
    const Placement& place = order.placement;
    return meters_.ranks()[first_rank(place) + place.rank - ranks_.first];
  }

  static Setup read_setup(const Fd& file) {
    return decode_setup(read_file(fmt::format("/proc/self/fd/{}", file.get()), kMaxMessageBytes));
  }

  runtime::Runtime& runtime_;
  const Setup setup_;
  const RankRange ranks_ = ranks_of_pod(setup_.job.spec, setup_.pod.index);
  const PodMeters meters_;
  Fd channel_;
  sigset_t child_signal_{};
  Fd child_events_;
  std::map<pid_t, Child> children_;
};

}  // namespace

int run_zygote(runtime::Runtime& runtime) {
  Fd channel(kZygoteLinkFd);
  std::vector<Fd> descriptors;
  while (const auto packet = net::receive_packet(channel.get(), descriptors)) {
    const auto order = decode<ToZygote>(*packet);
    if (const auto* warm = std::get_if<Warm>(&order)) {
      runtime.preload(warm->runtime.empty() ? kForClients : warm->runtime, warm->device);
      continue;
    }
    Zygote zygote(runtime, std::move(channel), std::exchange(descriptors, {}));
    zygote.serve();
    break;
  }
  return 0;
}

}  // namespace rankrun::worker::zygote
