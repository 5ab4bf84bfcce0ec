#include "worker/supervisor/attempt.h"

#include <sys/socket.h>

#include <array>
#include <csignal>

#include "common/api/uris.h"
#include "common/base/text.h"
#include "worker/coordinator/client.h"
#include "worker/coordinator/server.h"
#include "worker/supervisor/operator_line.h"
#include "worker/supervisor/pod_processes.h"
#include "worker/supervisor/stacks_port.h"

namespace rankrun::worker::supervisor {
namespace {

using namespace std::chrono_literals;
using Ending = Outcome::Ending;

constexpr auto kExitTime = 5s;  // For ranks to exit: one stuck in a driver may never.
constexpr auto kCleanupTime = 20s;
constexpr auto kLinesTime = 1s;
constexpr auto kHangUpTime = 2s;
constexpr auto kLastWordTime = 2s;  // For the operator to hear from a pod that must end.

class Attempt {
 public:
  Attempt(const JobContext& context, const Location& location)
      : job_(context), location_(location) {}

  ~Attempt() {
    job_.zygote.on_exit = nullptr;
    job_.on_quit = nullptr;
  }

  Outcome run() {
    if (job_.listener) start_coordinator();
    join();
    const net::Ticker ticker(job_.loop, [this] { on_tick(); });
    job_.loop.run_until([this] {
      notice_quiet();
      return outcome_ || job_.shutdown != Shutdown::No;
    });
    if (!processes_) {
      start_.reset();
      if (has_joined_) send_lines();
      if (server_ && outcome_ && has_joined_) let_coordinator_finish();
      return outcome_.value_or(Outcome{});
    }

    if (!outcome_) shut_down();
    processes_->expect_exits();
    const bool has_failed = outcome_->ending != Ending::Succeeded;
    if (has_failed) send_lines();
    end_ranks();
    if (has_failed) clean_up();
    if (server_) let_coordinator_finish();
    if (has_failed) gather_lines();
    if (has_failed && !server_) await_coordinators_end();
    return *outcome_;
  }

 private:
  void start_coordinator() {
    const Job& job = job_.setup.job;
    const int pods = pod_count(job.spec);
    line_.emplace(job_.loop, job_.client, 1);
    server_.emplace(job_.loop, *job_.listener,
                    coordinator::rules_of(job.spec, location_.oom_items, location_.attempt),
                    coordinator::Admission{pods, location_.attempt_key},
                    [this](Progress progress, std::function<void(Verdict)> on_answer) {
                      progress.caller = job_.caller;
                      progress.attempt = location_.attempt;
                      line_->advance(std::move(progress), std::move(on_answer));
                    });
    if (job_.for_stacks) stacks_port_.emplace(job_.loop, *job_.for_stacks, server_->coordinator());
    job_.on_quit = [this] {
      server_->coordinator().ask_stacks([](const Stacks& stacks) {
        say("the ranks' stacks:\n{}", in_full(stacks.all, kMostStacksBytes));
      });
    };
  }

  void join() {
    const coordinator::Member member{pod_.index, pod_.name, pod_.node};
    try {
      client_.emplace(
          job_.loop, location_.coordinator, member, location_.ticket,
          coordinator::Client::Callbacks{[this] { on_welcome(); },
                                         [this](const ToPod& message) { on_message(message); },
                                         [this](const std::string& why) { on_close(why); }},
          pod_count(spec_.layout) > coordinator::kRelayBranches ? pod_.address : "");
    } catch (const Error& error) {
      on_close(error.what());
    }
  }

  void on_close(const std::string& why) {
    is_closed_ = true;
    if (!outcome_) outcome_ = {has_joined_ ? Ending::Lost : Ending::NotJoined, why};
  }

  void on_tick() {
    // A local supervisor may be held up by whoever reads its output, so there the launcher watches.
    const bool minds_silence = !pod_.single_machine;
    if (server_) server_->coordinator().on_tick(minds_silence);
    const int period = coordinator::ticks_between_beats(pod_count(spec_.layout));
    if (has_joined_ && ++ticks_ % period == 0) beat();
    if (minds_silence && client_ && client_->count_silence() == coordinator::kSilentTicks) {
      on_close(fmt::format("it has been silent for {} s", coordinator::kSilentTicks));
    }
  }

  ByteCounts bytes_of_pod() const {
    ByteCounts bytes;
    for (const Meters& rank : job_.meters.ranks()) {
      bytes.read += rank.bytes_read;
      bytes.written += rank.bytes_written;
    }
    return bytes;
  }

  void beat() {
    told_bytes_ = bytes_of_pod();
    client_->send(Beat{
        {told_bytes_.read - earlier_bytes_.read, told_bytes_.written - earlier_bytes_.written}});
  }

  void on_welcome() {
    has_joined_ = true;
    // Outside the connection's callback, where an error would pass for a lost coordinator.
    start_ = job_.loop.after({}, [this] { start_processes(); });
  }

  void on_message(const ToPod& message) {
    if (outcome_) return;
    match(
        message, [](const Beat&) {},
        [this](const End& end) {
          outcome_ = {.ending = end.is_published ? Ending::Succeeded : Ending::Failed,
                      .failure = end.failure};
          if (!end.is_published) send_lines();
        },
        [this](const Warn&) { warn(/*with_others=*/true); },
        [this](const AskStacks& question) {
          processes_ ? processes_->take(question) : client_->send(Stacks{question.survey});
        },
        [this](const auto& order) { processes_.value().take(order); });
  }

  void start_processes() {
    const auto to_coordinator = [this](const FromPod& message) {
      if (bytes_of_pod() != told_bytes_) beat();  // The message may be the attempt's last.
      client_->send(message);
    };
    processes_.emplace(place_, to_coordinator,
                       spec_.has_items && !pod_.single_machine ? job_.failure_file : "");
    job_.zygote.on_exit = [this](const RankExit& exit) {
      if (exit.placement.attempt == location_.attempt) processes_->on_exit(exit);
    };
  }

  // The pod stays until the attempt has ended, so its grace period is that of all ranks. One that
  // has staged may still succeed.
  void shut_down() {
    const Failure failure{.reason = Reason::PodLost,
                          .message = fmt::format("pod {} was told to stop", pod_.index),
                          .pod = pod_.name,
                          .node = pod_.node};
    client_->send(Leaving{failure});
    const auto alone = job_.loop.after(std::chrono::seconds(coordinator::kWarningTicks),
                                       [this] { warn(/*with_others=*/false); });
    job_.loop.run_until([this] {
      if (job_.shutdown == Shutdown::Now || (outcome_ && outcome_->ending == Ending::Succeeded))
        return true;
      notice_quiet();
      if (!outcome_) return false;
      warn(/*with_others=*/false);
      processes_->end_waits();
      return processes_->have_exited();
    });
    if (outcome_) return;
    client_->send(Failed{failure});
    outcome_ = {.ending = Ending::Failed, .failure = failure};
  }

  void warn(bool with_others) {
    if (!std::exchange(is_warned_, true)) processes_.value().warn(with_others);
  }

  void notice_quiet() {
    if (is_warned_ && processes_->is_quiet() && !std::exchange(is_quiet_, true))
      client_->send(Quiet{});
  }

  void send_lines() {
    if (std::exchange(has_sent_lines_, true)) return;
    const bool are_wanted = processes_ && failure_record_uri(job_.setup.job);
    client_->send(Lines{are_wanted ? processes_->last_lines() : LastLines()});
  }

  void gather_lines() {
    if (!failure_record_uri(job_.setup.job)) return;
    outcome_->last_lines = processes_->last_lines();
    if (!server_) return;
    job_.loop.run_until([this] { return !server_->coordinator().awaits_lines(); }, kLinesTime);
    outcome_->last_lines.insert(server_->coordinator().last_lines().begin(),
                                server_->coordinator().last_lines().end());
  }

  void end_ranks() {
    const auto have_exited = [this] { return processes_->have_exited(); };
    if (outcome_->ending == Ending::Succeeded) {
      processes_->release();
      if (job_.loop.run_until(have_exited, kExitTime)) return;
    }
    signal_ranks(SIGKILL);
    job_.loop.run_until(have_exited, kExitTime);
  }

  void signal_ranks(int signal) { job_.zygote.order(Kill{signal}); }

  void clean_up() {
    std::vector<Staging> staging = processes_->staging();
    if (outcome_->ending == Ending::Lost) {
      // This pod may have been replaced, and without a handle it would hit a later attempt's too.
      std::erase_if(staging, [](const Staging& each) { return !each.handle && !each.fate; });
    }
    if (staging.empty()) return;
    auto [ours, theirs] = net::socket_pair(SOCK_STREAM);
    job_.zygote.order(Spawn{Spawn::Role::Cleanup, place_.place(0)}, std::array{theirs.get()});
    theirs = Fd();

    bool has_ended = false;
    net::Connection cleanup(
        job_.loop, std::move(ours), [](std::string_view& bytes) { bytes = {}; },
        [&](const std::string&) { has_ended = true; });
    cleanup.send(frame<ToCleanup>(staging));
    if (!job_.loop.run_until([&] { return has_ended; }, kCleanupTime)) signal_ranks(SIGKILL);
  }

  void let_coordinator_finish() {
    const auto finished = [this] { return server_->coordinator().finished(); };
    job_.loop.run_until([&] { return finished() || job_.shutdown != Shutdown::No; });
    if (job_.shutdown == Shutdown::Graceful) job_.loop.run_until(finished, kLastWordTime);
  }

  // It hangs up once the operator knows of the failure. Until then there is nothing to ask that.
  void await_coordinators_end() {
    job_.loop.run_until([this] { return is_closed_ || job_.shutdown != Shutdown::No; },
                        kHangUpTime);
  }

  const JobContext& job_;
  const Location& location_;
  const SessionSpec spec_ = session_spec(job_.setup);
  const Pod& pod_ = spec_.pod;
  StackReader reader_{job_.loop};
  const Workplace place_{job_.loop, job_.zygote,       reader_,
                         spec_,     location_.attempt, job_.client_socket};
  std::optional<coordinator::Server> server_;
  std::optional<StacksPort> stacks_port_;
  std::optional<OperatorLine> line_;
  std::optional<coordinator::Client> client_;
  net::EventLoop::Handle start_;
  std::optional<PodProcesses> processes_;
  std::optional<Outcome> outcome_;
  int ticks_ = 0;
  bool has_joined_ = false;
  bool is_closed_ = false;
  bool is_warned_ = false;
  bool is_quiet_ = false;
  bool has_sent_lines_ = false;
  const ByteCounts earlier_bytes_ = bytes_of_pod();
  ByteCounts told_bytes_ = earlier_bytes_;
};

}  // namespace

Outcome run_attempt(const JobContext& context, const Location& location) {
  return Attempt(context, location).run();
}

}  // namespace rankrun::worker::supervisor
