#include "worker/supervisor/supervisor.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "common/api/client.h"
#include "common/api/limits.h"
#include "common/api/uris.h"
#include "common/base/text.h"
#include "data/tensor/slice.h"
#include "worker/supervisor/attempt.h"
#include "worker/supervisor/ending.h"
#include "worker/supervisor/exporter.h"
#include "worker/supervisor/gateway.h"
#include "worker/supervisor/operator_line.h"
#include "worker/supervisor/packages.h"
#include "worker/supervisor/pmix.h"
#include "worker/supervisor/pool_pod.h"
#include "worker/supervisor/spare.h"

namespace rankrun::worker::supervisor {
namespace {

using namespace std::chrono_literals;
using Ending = Outcome::Ending;

// How long the coordinator gets to report a failure before another pod does.
constexpr auto kCoordinatorsTurn = 5s;
constexpr auto kRetryPause = 200ms;
constexpr auto kLastQuestionTime = 2s;

Outcome outcome_of_exception(const PodOptions& options) {
  const Error error = current_error();
  return {.ending = Ending::Failed,
          .failure = Failure{error.reason(), error.what(), {}, options.name, options.node},
          .is_unreported = true};
}

// Tells Kubernetes or the launcher how the job has ended here.
void sign_off(const PodOptions& options, const Outcome& outcome,
              const std::vector<RankView>& ranks) {
  const bool succeeded = outcome.has_succeeded();
  // With an empty file, Kubernetes keeps the end of the log.
  if (outcome.failure || (succeeded && options.launcher == 0)) {
    std::ofstream(options.failure_file) << last_words(outcome.failure, ranks);
  }
  if (options.launcher == 0 && outcome.failure)
    say("the job failed: {}", describe(*outcome.failure));
  if (options.launcher == 0 && succeeded) say("the job succeeded");
}

}  // namespace

// All that lasts as long as one job.
class Supervisor::JobRun {
 public:
  JobRun(Supervisor& supervisor, Setup& setup, const Assignment& assignment)
      : supervisor_(supervisor),
        setup_(setup),
        assignment_(assignment),
        caller_{setup.job.name_space, setup.job.name, setup.job.uid, setup.pod.index, options_.uid},
        client_(options_.operator_endpoint, assignment.token),
        line_(loop_, client_, askers_) {
    if (!needs_preparing()) start_zygote();
    if (options_.metrics_port != 0) start_exporter();
    if (setup.pod.index != 0) return;
    // The operator could not know where relative paths start.
    check_collisions(setup_.job, setup_.pod.base_folder);
    listener_ = net::listen_on(options_.address);
    if (!setup.pod.single_machine) listen_for_stacks();
  }

  Outcome run() {
    if (needs_preparing() && !prepare()) {
      record_end();
      return {};
    }
    const JobContext context{loop_,
                             setup_,
                             caller_,
                             client_,
                             *zygote_,
                             meters_,
                             listener_,
                             shutdown_,
                             options_.failure_file,
                             assignment_.client_socket,
                             for_stacks_,
                             supervisor_.on_quit_};
    Outcome outcome;
    while (const std::optional<Location> location = locate()) {
      if (location->attempt == ended_attempt_) {
        remind_operator(outcome);
        continue;
      }
      const Outcome previous = std::exchange(outcome, run_attempt(context, *location));
      if (outcome.ending == Ending::Succeeded) return outcome;
      if (outcome.ending == Ending::NotJoined) {
        if (outcome.trouble != previous.trouble) {
          note(fmt::format("cannot join the coordinator at {}: {}", location->coordinator,
                           outcome.trouble));
        }
        pause(std::max<net::EventLoop::Clock::duration>(kRetryPause, least_pause(askers_)));
      } else {
        note(fmt::format("attempt {} has ended: {}", location->attempt,
                         outcome.failure ? describe(*outcome.failure)
                         : outcome.ending == Ending::Lost
                             ? "the coordinator is lost: " + outcome.trouble
                             : "the operator gave it up"));
        has_lost_pod_0_ = outcome.ending == Ending::Lost;
        last_lines_ = outcome.last_lines;
        ended_attempt_ = location->attempt;
        ended_at_ = net::EventLoop::Clock::now();
      }
    }
    record_end();
    return outcome;
  }

  std::vector<RankView> ranks() const { return view_ranks(setup_, meters_); }

 private:
  // The job matters more than its metrics.
  void start_exporter() try {
    exporter_ = export_meters(setup_, meters_, options_.metrics_port);
  } catch (const Error& error) {
    note(fmt::format("this pod serves no metrics: {}", error.what()));
  }

  void listen_for_stacks() try {
    for_stacks_ = net::listen_on("127.0.0.1", listener_->port);
  } catch (const Error& error) {
    note(fmt::format("this pod serves no stacks: {}", error.what()));
  }

  void start_zygote() {
    std::unique_ptr<ZygoteProcess>* warm = assignment_.zygote;
    zygote_ = warm != nullptr && *warm && (*warm)->fits(setup_)
                  ? std::move(*warm)
                  : std::make_unique<ZygoteProcess>(loop_, setup_);
    zygote_->adopt(setup_, meters_);
  }

  bool needs_preparing() const {
    const Spec& spec = setup_.job.spec;
    return has_requirements(spec) || (spec.items && !setup_.pod.single_machine);
  }

  // Learns what the ranks are to run on, and starts the zygote. False if this pod is to end.
  bool prepare() {
    const std::optional<Location> answer = ask({.caller = caller_, .is_preparing = true});
    if (!answer) return false;
    setup_.pod.software.image = answer->image;
    const auto is_stopped = [this] { return shutdown_ != Shutdown::No; };
    if (has_requirements(setup_.job.spec) && setup_.pod.software.environment.empty() &&
        !install_requirements(loop_, setup_, answer->packages, is_stopped)) {
      return false;
    }
    start_zygote();
    return true;
  }

  // The attempt to take part in, or nothing if this pod is to end.
  std::optional<Location> locate() {
    LocateRequest request{caller_, listener_ ? listener_->endpoint : ""};
    if (listener_ && has_requirements(setup_.job.spec))
      request.packages = setup_.pod.software.packages;
    return ask(std::move(request));
  }

  std::optional<Location> ask(LocateRequest request) {
    if (shutdown_ != Shutdown::No) return std::nullopt;
    const auto answer = std::make_shared<std::optional<Location>>();
    line_.locate(std::move(request), [answer](const Location& location) { *answer = location; });
    loop_.run_until([&] { return answer->has_value() || shutdown_ != Shutdown::No; });
    if (shutdown_ != Shutdown::No) return std::nullopt;
    if ((*answer)->verdict == Verdict::Proceed) return *answer;
    note("stopping: " + (*answer)->explanation);
    dismissal_ = *answer;
    return std::nullopt;
  }

  // Only the operator knows whether the job has failed for good, and why. Pod 0 writes that down,
  // or pod 1 if it has lost pod 0.
  void record_end() {
    const bool is_writer = setup_.pod.index == 0 || (setup_.pod.index == 1 && has_lost_pod_0_);
    if (!is_writer || !failure_record_uri(setup_.job) || supervisor_.is_orphan_) return;
    if (!dismissal_) {
      OperatorLine last_line(loop_, client_, 1);  // The other may be held up by a question.
      last_line.locate({.caller = caller_, .is_leaving = true},
                       [this](const Location& location) { dismissal_ = location; });
      loop_.run_until([this] { return dismissal_.has_value(); }, kLastQuestionTime);
    }
    if (dismissal_ && dismissal_->failure) {
      record_failure(setup_, *dismissal_->failure, last_lines_);
    }
  }

  // The attempt is over for this pod, and the operator does not know it yet.
  void remind_operator(const Outcome& outcome) {
    if (outcome.ending == Ending::Lost ||
        net::EventLoop::Clock::now() - ended_at_ > kCoordinatorsTurn) {
      const Failure lost{.reason = Reason::PodLost,
                         .message = fmt::format("pod {} lost the coordinator in pod 0: {}",
                                                setup_.pod.index, outcome.trouble)};
      Progress progress{.caller = caller_,
                        .attempt = ended_attempt_,
                        .milestone = Milestone::Failed,
                        .failure = outcome.failure.value_or(lost)};
      if (progress.failure->reason == Reason::PodLost) progress.absent_pods = {0};
      line_.advance(std::move(progress), [](Verdict) {});
    }
    pause(pause_for_next_attempt(ended_at_, askers_));
  }

  void pause(net::EventLoop::Clock::duration time) {
    loop_.run_until([this] { return shutdown_ != Shutdown::No; }, time);
  }

  // For the pod's log. A local run's launcher tells the user itself.
  void note(const std::string& text) const {
    if (!setup_.pod.single_machine) say("{}", text);
  }

  Supervisor& supervisor_;
  const PodOptions& options_ = supervisor_.options_;
  net::EventLoop& loop_ = supervisor_.loop_;
  const Shutdown& shutdown_ = supervisor_.shutdown_;
  Setup& setup_;
  const Assignment& assignment_;
  const Caller caller_;
  const link::Client client_;
  const PodMeters meters_{ranks_of_pod(setup_.job.spec, setup_.pod.index).count};
  std::unique_ptr<net::HttpServer> exporter_;
  std::unique_ptr<ZygoteProcess> zygote_;
  // All wait for pod 0, so it asks as often as if it were alone.
  const int askers_ = setup_.pod.index == 0 ? 1 : pod_count(setup_.job.spec);
  OperatorLine line_;
  std::optional<net::Listener> listener_;
  std::optional<net::Listener> for_stacks_;
  std::optional<Location> dismissal_;
  LastLines last_lines_;  // Of the last attempt that it took part in.
  bool has_lost_pod_0_ = false;
  int ended_attempt_ = 0;
  net::EventLoop::Clock::time_point ended_at_;
};

Supervisor::Supervisor(PodOptions options)
    : options_(std::move(options)),
      signals_(loop_, {SIGTERM, SIGINT, SIGHUP, SIGQUIT},
               [this](int signal) { on_signal(signal); }) {
  // Keeps the token, which is in this process's environment, from ranks of the same user.
  ::prctl(PR_SET_DUMPABLE, 0);
  for (const auto& [name, value] : kPmixSettings) ::setenv(name.c_str(), value.c_str(), 1);
  // The coordinator holds a connection for each pod.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
  ::setrlimit(RLIMIT_NOFILE, &files);
  if (options_.launcher == 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGHUP);
  if (::getppid() != options_.launcher) on_signal(SIGHUP);
}

Pod pod_for(const PodOptions& options, const Assignment& assignment) {
  return {.index = assignment.pod_index,
          .name = options.name,
          .node = options.node,
          .address = options.address,
          .base_folder = std::filesystem::current_path(),
          .work_folder = assignment.work_folder,
          .single_machine = options.launcher != 0,
          .software = assignment.software};
}

Outcome Supervisor::serve(const Assignment& assignment) {
  if (!is_leaving_) shutdown_ = Shutdown::No;
  Setup setup{assignment.job, pod_for(options_, assignment)};
  const Pod& pod = setup.pod;
  Outcome outcome;
  std::vector<RankView> ranks;
  try {
    JobRun run(*this, setup, assignment);
    if (pod.single_machine)
      checked(::mkdir(pod.work_folder.c_str(), 0700), "create " + pod.work_folder);
    outcome = run.run();
    ranks = run.ranks();
  } catch (...) {
    outcome = outcome_of_exception(options_);
    if (pod.index == 0 && !is_retryable(outcome.failure->reason)) {
      record_failure(setup, *outcome.failure, {});
    }
  }
  std::error_code ignored;
  if (pod.single_machine) std::filesystem::remove_all(pod.work_folder, ignored);
  sign_off(options_, outcome, ranks);
  return outcome;
}

void Supervisor::stop_job(Shutdown urgency) {
  if (!is_leaving_) shutdown_ = std::max(shutdown_, urgency);
}

void Supervisor::on_signal(int signal) {
  if (signal == SIGQUIT) return on_quit_ ? on_quit_() : void();
  is_orphan_ |= signal == SIGHUP;
  is_leaving_ = true;
  shutdown_ = signal == SIGHUP || shutdown_ != Shutdown::No ? Shutdown::Now : Shutdown::Graceful;
}

bool supervise(const PodOptions& options, const std::string& job_file, Assignment assignment) try {
  assignment.job = decode_worker_job(read_file(job_file, kMaxWorkerJobBytes));
  if (!assignment.job.spec.holds.empty()) {
    hold_pool(options, std::move(assignment));
    return true;
  }
  Supervisor supervisor(options);
  std::optional<net::Listener> for_clients;
  std::optional<Gateway> gateway;
  if (const std::string digest = client_of(assignment.job.spec);
      !digest.empty() && options.launcher == 0) {
    for_clients = net::listen_on("127.0.0.1", kClientPort);
    gateway.emplace(*for_clients, assignment.token, digest, nullptr);
  }
  if (assignment.pod_index >= pod_count(assignment.job.spec)) {
    return stand_by(supervisor, options, std::move(assignment));
  }
  return supervisor.serve(assignment).has_succeeded();
} catch (...) {
  sign_off(options, outcome_of_exception(options), {});
  return false;
}

}  // namespace rankrun::worker::supervisor
