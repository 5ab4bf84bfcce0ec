#include "cli/rankrun/launcher.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <map>
#include <thread>

#include "cli/console/narrator.h"
#include "cli/rankrun/local_operator.h"
#include "common/api/worker.h"
#include "common/base/crypto.h"
#include "common/base/host.h"
#include "common/base/plugin.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/net/event_loop.h"
#include "common/net/tls.h"
#include "worker/rank/processes.h"
#include "worker/supervisor/attempt.h"

namespace rankrun::cli {
namespace {

using namespace std::chrono_literals;

constexpr const char* kLoopback = "127.0.0.1";
constexpr int kServerThreads = 4;
constexpr size_t kMaxRequestBytes = 16 << 20;  // Every rank's benchmark samples fit.

struct LocalPod {
  LocalPod(const Process::Options& options, Fd file)
      : supervisor(options), failure_file(std::move(file)) {}

  Process supervisor;
  Fd failure_file;
  worker::rank::StopWatcher watcher;
};

class Launcher {
 public:
  Launcher(Job job, std::string items_file, console::Transcript& transcript, Fd client)
      : job_(std::move(job)),
        items_file_(std::move(items_file)),
        transcript_(transcript),
        client_(std::move(client)),
        signals_(loop_, {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD},
                 [this](int signal) { on_signal(signal); }),
        operator_(job_.spec, [this] { loop_.post([this] { on_progress(); }); }),
        server_(link::serve(kLoopback, 0, operator_.installation_key(), operator_, kServerThreads,
                            kMaxRequestBytes)) {}

  Status run() {
    const int pods = pod_count(job_.spec);
    if (!client_) {
      say("{}: starting {} in {}", job_.name, counted(job_.spec.ranks, "rank"),
          counted(pods, "local pod"));
    }
    // On a thread, so that deadlines and Ctrl-C work while nobody reads the output.
    auto [from_pods, to_launcher] = make_pipe();
    output_ = std::move(to_launcher);
    copier_ = std::jthread([this, pipe = std::move(from_pods)] { copy_output(pipe); });
    for (int pod = 0; pod < pods; ++pod) start_supervisor(pod);
    net::tls_client({"0", "0"});  // OpenSSL sets itself up while they load, and not as they wait.
    watch_deadlines();
    const net::Ticker ticker(loop_, [this] { end_stopped_supervisors(); });
    loop_.run_until([this] { return pods_.empty(); });
    output_ = Fd();
    copier_.join();
    Status status = operator_.status();
    if (!client_) narrator_.follow(status);
    // The signal stays blocked, and so waits for the manifest's next job.
    if (is_interrupted_ && status.phase == Phase::Succeeded) ::raise(SIGINT);
    return status;
  }

 private:
  void copy_output(const Fd& pipe) {
    std::array<char, 65536> block;
    std::string text;
    while (const ssize_t count =
               TEMP_FAILURE_RETRY(::read(pipe.get(), block.data(), block.size()))) {
      text.append(block.data(), checked(count, "read the pods' output"));
      size_t start = 0;
      for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
        transcript_.add(std::string_view(text).substr(start, end - start));
      }
      text.erase(0, start);
    }
  }

  void start_supervisor(int pod) {
    namespace env = worker_env;
    Environment environment = own_environment();
    environment[env::kJobFile] = "/proc/self/fd/3";
    environment[env::kToken] = job_token(operator_.installation_key(), job_.uid);
    environment[env::kOperator] = fmt::format("{}:{}", kLoopback, server_.port());
    environment[env::kPodIndex] = std::to_string(pod);
    environment[env::kPodName] = pod_name(pod);
    environment[env::kPodUid] = random_hex(16);
    environment[env::kPodIp] = kLoopback;
    environment[env::kNodeName] = host_name();
    environment[env::kWorkFolder] = work_folder(pod);
    environment[env::kFailureFile] = "/proc/self/fd/4";
    environment[env::kItemsFile] = items_file_;
    Fd failure_file = memory_file("");
    Process::Options options{
        .arguments = {rankrun_program(), "worker", "--launcher", std::to_string(::getpid())},
        .environment = std::move(environment),
        .descriptors = {job_file_.get(), failure_file.get()},
        .output = output_.get(),
        .errors = output_.get(),
        .has_own_group = true};
    if (client_) {
      options.descriptors.push_back(client_.get());
      options.arguments.emplace_back("--client-socket=5");
    }
    pods_.try_emplace(pod, options, std::move(failure_file));
  }

  std::string pod_name(int pod) const { return fmt::format("{}-{}", job_.name, pod); }

  std::string work_folder(int pod) const {
    return std::filesystem::temp_directory_path() / fmt::format("rankrun-{}-{}", job_.uid, pod);
  }

  void on_progress() {
    const Status status = operator_.status();
    if (!client_) narrator_.follow(status);
    if (std::exchange(attempt_, status.attempt) != status.attempt) watch_deadlines();
    if (is_interrupted_ && !is_terminal(status.phase)) interrupt();
  }

  void watch_deadlines() {
    const bool had_ended = is_terminal(operator_.status().phase);
    if (const std::optional<Time> next = operator_.enforce_deadlines()) {
      const auto delay = std::min<Time::duration>(*next - now(), 1h);
      deadline_timer_ = loop_.after(delay, [this] { watch_deadlines(); });
    } else if (!had_ended && is_terminal(operator_.status().phase)) {
      stop_supervisors();
    }
  }

  void on_signal(int signal) {
    if (signal == SIGCHLD) return reap();
    if (signal == SIGQUIT) return show_stacks();
    if (std::exchange(is_interrupted_, true)) {
      operator_.fail({Reason::Interrupted,
                      "the run was interrupted while publishing, so some outputs may be replaced"});
      stop_supervisors();
    } else if (!interrupt()) {
      say("{}: publishing first; interrupt again to stop at once", job_.name);
    }
  }

  void show_stacks() const {
    const Status status = operator_.status();
    if (status.coordinator.empty() || status.restart_time > now() || !pods_.contains(0))
      return say("{}: no ranks run", job_.name);
    pods_.at(0).supervisor.signal(SIGQUIT);
  }

  // Stopping an attempt that publishes would leave old and new outputs mixed.
  bool interrupt() {
    const bool has_ended =
        operator_.fail_unless_publishing({Reason::Interrupted, "the run was interrupted"});
    if (has_ended) stop_supervisors();
    return has_ended;
  }

  void reap() {
    for (int index = 0; index < pod_count(job_.spec); ++index) {
      const auto pod = pods_.find(index);
      if (pod == pods_.end()) continue;
      if (const std::optional<int> status = pod->second.supervisor.poll()) replace(index, *status);
    }
  }

  void end_stopped_supervisors() {
    std::map<int, int> stopped;
    for (auto& [index, pod] : pods_) {
      if (const auto status = pod.watcher.check(pod.supervisor.id())) stopped[index] = *status;
    }
    for (const auto& [index, status] : stopped) replace(index, status);
  }

  void replace(int pod, int wait_status) {
    const Failure cause = cause_of_exit(pod, wait_status);
    pods_.erase(pod);
    std::error_code ignored;
    std::filesystem::remove_all(work_folder(pod), ignored);
    if (is_terminal(operator_.status().phase)) return;

    operator_.lose_pod(pod, cause);
    if (is_terminal(operator_.status().phase)) return stop_supervisors();
    on_progress();
    if (!is_terminal(operator_.status().phase)) start_supervisor(pod);
  }

  Failure cause_of_exit(int pod, int wait_status) const {
    const std::string last_words = read_file(
        fmt::format("/proc/self/fd/{}", pods_.at(pod).failure_file.get()), kMaxRequestBytes);
    if (WIFEXITED(wait_status) && !last_words.empty())
      return Json::parse(last_words).get<Failure>();
    Failure failure = worker::rank::failure_of(wait_status);
    failure.reason = Reason::PodLost;
    failure.message = fmt::format("the supervisor of pod {} {}", pod, failure.message);
    failure.pod = pod_name(pod);
    failure.node = host_name();
    return failure;
  }

  // A supervisor passes the first SIGTERM on to its ranks, and kills them at the second. A
  // client has already had its ranks finish.
  void stop_supervisors() {
    for (const auto& [index, pod] : pods_) pod.supervisor.signal(client_ ? SIGHUP : SIGTERM);
    grace_timer_ =
        loop_.after(worker::supervisor::grace_period(job_.spec), [this] { stop_supervisors(); });
  }

  const Job job_;
  const std::string items_file_;
  console::Transcript& transcript_;
  const Fd client_;
  const Fd job_file_ = memory_file(encode_worker_job(job_));
  net::EventLoop loop_;
  net::Signals signals_;
  LocalOperator operator_;
  net::HttpServer server_;
  std::jthread copier_;  // It ends when the next two have gone.
  Fd output_;
  std::map<int, LocalPod> pods_;  // Those that have not ended.
  console::Narrator narrator_{job_.name};
  int attempt_ = 1;
  bool is_interrupted_ = false;
  net::EventLoop::Handle deadline_timer_;
  net::EventLoop::Handle grace_timer_;
};

}  // namespace

Status run_locally(Job job, const std::string& items_file, console::Transcript& transcript,
                   Fd client) {
  job.uid = random_hex(16);
  job.spec.suspend = false;
  return Launcher(std::move(job), items_file, transcript, std::move(client)).run();
}

}  // namespace rankrun::cli
