#include "worker/supervisor/rank_process.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <fstream>
#include <string>
#include <vector>

#include "common/api/limits.h"
#include "common/net/socket.h"
#include "worker/device/nvml.h"
#include "worker/protocol/requests.h"
#include "worker/rank/environment.h"
#include "worker/rank/processes.h"
#include "worker/supervisor/echoes.h"

namespace rankrun::worker::supervisor {
namespace {

std::vector<std::string> counter_files() {
  std::vector<std::string> files;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::string group = line.substr(line.find('/'));
    if (line.starts_with("0::")) files.push_back("/sys/fs/cgroup" + group + "/memory.events");
    if (line.contains(":memory:")) {
      files.push_back("/sys/fs/cgroup/memory" + group + "/memory.oom_control");
      // A container on cgroup v1 has its own group mounted as the root.
      files.emplace_back("/sys/fs/cgroup/memory/memory.oom_control");
    }
  }
  return files;
}

// How many processes of this process's cgroup the kernel has killed for lack of memory. Always 0
// where the cgroup's files cannot be read.
long oom_kills() {
  static const std::vector<std::string> files = counter_files();
  for (const std::string& path : files) {
    std::ifstream counters(path);
    std::string name;
    for (long count = 0; counters >> name >> count;) {
      if (name == "oom_kill") return count;
    }
  }
  return 0;
}

bool handles_sigterm(pid_t process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("SigCgt:"))
      return (std::stoull(line.substr(7), nullptr, 16) >> (SIGTERM - 1) & 1) != 0;
  }
  return false;
}

}  // namespace

RankProcess::RankProcess(const Workplace& place, const Placement& placement, Peers& peers,
                         const Fd& socket)
    : place_(place),
      spec_(place.spec),
      placement_(placement),
      peers_(peers),
      socket_(place.loop, rank_folder(spec_.pod, placement),
              [this](const Request& request) { on_request(request); }),
      earlier_oom_kills_(oom_kills()) {
  auto [control, ranks_control] = net::socket_pair(SOCK_STREAM);
  auto [pmi, ranks_pmi] = net::socket_pair(SOCK_STREAM);
  auto [output, ranks_output] = make_pipe();
  const std::string group = spec_.has_items || placement.group != 0
                                ? fmt::format("group {}, ", index_of_group(placement.group))
                                : "";
  LogForwarder::Destination to_client;
  if (spec_.has_client) to_client = [this](const std::string& line) { peers_.show(line); };
  output_.emplace(place.loop, std::move(output), fmt::format("{}rank {}", group, placement.rank),
                  to_client, [this](const std::string& line) { on_line(line); });

  // A request that cannot be served fails the rank. A closed socket alone says nothing: the exit
  // status that follows it does.
  const auto guarded = [this](net::Connection::Reader reader) {
    return [this, reader = std::move(reader)](std::string_view& bytes) {
      try {
        reader(bytes);
      } catch (const Error& error) {
        bytes = {};
        fail({.reason = error.reason(), .message = error.what()});
      }
    };
  };
  const auto ignore = [](const std::string&) {};
  control_.emplace(
      place.loop, std::move(control),
      guarded(read_messages<FromRank>([this](const FromRank& message) { on_message(message); })),
      ignore);
  pmi_.emplace(place.loop, std::move(pmi),
               guarded([this](std::string_view& bytes) { read_pmi(bytes); }), ignore);
  std::vector descriptors{ranks_control.get(), ranks_pmi.get(), ranks_output.get()};
  if (socket) descriptors.push_back(socket.get());
  place.zygote.order(Spawn{Spawn::Role::Rank, placement}, descriptors);
}

void RankProcess::on_message(const FromRank& message) {
  match(
      message, [this](const Put& entry) { peers_.put(entry); },
      [this](const Get& wanted) { control_->send(frame<ToRank>(Value{get(wanted.key)})); },
      [this](const Arrive& arrival) {
        waits_ = true;
        arrive(arrival);
      },
      [this](const Staging& staging) { peers_.note(staging); },
      [this](const Started& started) { pid_ = started.pid; },
      [this](const Gpu& gpu) { gpu_ = gpu; },
      [this](const Standing& standing) { peers_.tell(standing); },
      [this](const Accusation& accusation) {
        peers_.tell(accusation);
        waits_ = has_given_up_ = true;
      },
      [this](const Failed& failed) {
        fail(failed.failure);
        waits_ = has_given_up_ = true;
      });
  if (waits_) peers_.on_idle();
}

void RankProcess::on_request(const Request& request) {
  const std::string_view line = request.line;
  if (line == request::kStopping) stopping_caller_ = request.caller;
  if (line == request::kCheckpoint && spec_.has_checkpoint) {
    if (checkpoint_called_) return request.refuse("this rank has called checkpoint() already");
    checkpoint_called_ = Clock::now();
  }
  if (!line.starts_with(request::kCrash)) return peers_.serve(placement_.local_rank, request);

  // Its other threads must not finish the work meanwhile.
  if (request.caller != pid_) return request.answer();
  ::kill(pid_, SIGSTOP);
  Target target{.pid = pid_};
  std::from_chars(line.begin() + request::kCrash.size(), line.end(), target.crashed_thread);
  place_.reader.look({{target}, /*wants_stacks=*/true},
                     [crashes = crashes_, rank = rank(), request](const auto& seen) {
                       if (crashes->empty()) crashes->emplace_back(seen.at(0).stack).ranks = {rank};
                       ::kill(request.caller, SIGCONT);
                       request.answer();
                     });
}

void RankProcess::on_line(const std::string& line) {
  uses_open_mpi_ |= line.starts_with("Component: ") && line.ends_with(rank::kNoOpenMpi);
  const Echo echo = echo_in(line);
  if (echo == Echo::None || (echo == Echo::LostPeer && recent_echo() == Echo::Timeout)) return;
  echo_ = echo;
  echoed_ = Clock::now();
}

// PyTorch waits a minute between NCCL's timeout and its abort.
Echo RankProcess::recent_echo() const {
  return Clock::now() - echoed_ < std::chrono::minutes(2) ? echo_ : Echo::None;
}

void RankProcess::warn() const {
  if (stopping_caller_ == 0)
    return place_.zygote.order(Kill{SIGTERM, placement_.group, placement_.rank});
  const bool is_ours = !has_exited_ && ::getpgid(stopping_caller_) == pid_;
  if (is_ours && handles_sigterm(stopping_caller_)) ::kill(stopping_caller_, SIGTERM);
}

std::optional<Target> RankProcess::target() const {
  if (pid_ == 0 || is_lost() || (waits_ && has_returned_)) return std::nullopt;
  return Target{pid_, socket_.folder()};
}

Sighting RankProcess::as_known() const {
  Sighting known{.wait = {.rank = rank()}, .stack = {.summary = "is starting"}};
  if (is_lost() || has_failed_) {
    known.stack = {.pose = Pose::Failed,
                   .summary = has_failed_ && !peers_.expects_exits() ? "has failed" : "has ended"};
  } else if (waits_) {
    known.stack = {.pose = has_returned_ ? Pose::Returned : Pose::Waiting,
                   .summary = "has returned"};
  } else if (checkpoint_called_) {
    known.stack.pose = Pose::Waiting;
    known.wait.seconds =
        std::chrono::floor<std::chrono::seconds>(Clock::now() - *checkpoint_called_).count();
  } else if (recent_echo() != Echo::None && Clock::now() - echoed_ < std::chrono::seconds(70)) {
    known.stack.pose = Pose::Failed;
  }
  return known;
}

// A command's Python has written its own.
std::string RankProcess::crash_stack(const Failure& failure) const {
  constexpr int kShellsSignals = 128;
  if (failure.signal.empty() && failure.exit_code.value_or(0) <= kShellsSignals) return "";
  if (!crashes_->empty()) return in_full(*crashes_, kMaxFailureStacksBytes);
  std::ifstream file(socket_.folder() + "/crash");
  Stack stack{.ranks = {rank()}};
  for (std::string line; spec_.is_command() && stack.frames.size() < kMaxFailureStacksBytes &&
                         std::getline(file, line);) {
    if (line.starts_with("Fatal Python error: ")) stack = {.ranks = {rank()}, .summary = line};
    if (line.starts_with("  File ")) stack.frames.push_back(line.substr(2));
  }
  return stack.frames.empty() ? "" : in_full({stack}, kMaxFailureStacksBytes);
}

// On the CPU a module finds MPI running.
bool RankProcess::starts_own_mpi() const {
  return placement_.world_size > 1 && (spec_.is_command() || spec_.device != DeviceKind::Cpu);
}

void RankProcess::begin() {
  ++mpi_.starts;
  if (starts_own_mpi()) peers_.tell(mpi_);
}

void RankProcess::arrive(const Arrive& arrival) {
  has_returned_ |= arrival.barrier == Barrier::Gather;
  if (arrival.barrier == Barrier::Gather && starts_own_mpi()) {
    mpi_.has_returned = true;
    if (!spec_.is_command()) mpi_.ends = mpi_.starts;  // The rank ends it later.
    peers_.tell(std::exchange(mpi_, {placement_.rank}));
  }
  peers_.arrive(placement_.local_rank, arrival);
}

void RankProcess::end_wait() {
  if (std::exchange(waits_, false)) control_->send(frame<ToRank>(Exit{}));
}

std::string RankProcess::last_lines() {
  output_->flush();
  return output_->last_lines();
}

void RankProcess::read_pmi(std::string_view& bytes) {
  const size_t end = bytes.find('\n');
  if (std::min(end, bytes.size()) > kMaxPmiLineBytes) {
    throw Error(Reason::SystemError, "a PMI request is longer than {} bytes", kMaxPmiLineBytes);
  }
  if (end == std::string_view::npos) return;
  const int size = placement_.world_size;
  const int per_host = spec_.pod.single_machine ? size : spec_.layout.ranks_per_pod;
  std::string reply =
      serve_pmi(bytes.substr(0, end), size, per_host, *this, first_rank(placement_) % per_host);
  bytes.remove_prefix(end + 1);
  if (!reply.empty()) pmi_->send(std::move(reply));
}

void RankProcess::enter_barrier() {
  if (mpi_.starts == mpi_.ends) begin();  // A client of PMI need not greet.
  waits_in_pmi_ = true;
  peers_.arrive(placement_.local_rank, {spec_.is_command() ? Barrier::Mpi : Barrier::Plain});
}

void RankProcess::release(const ToRank& message) {
  if (std::exchange(waits_in_pmi_, false)) {
    pmi_->send(std::string(kPmiBarrierOut));
  } else {
    waits_ = has_given_up_;
    has_returned_ &= !std::holds_alternative<Turn>(message);
    control_->send(frame<ToRank>(message));
  }
}

// MPICH also aborts when it finds a peer dead, so this may be only an echo.
void RankProcess::abort(int exit_code) {
  fail({.reason = Reason::CollectiveError,
        .message = fmt::format("MPI aborted with code {}", exit_code),
        .exit_code = exit_code});
}

void RankProcess::on_exit(const RankExit& exit) {
  has_exited_ = !WIFSTOPPED(exit.wait_status);
  control_->drain();
  pmi_->drain();
  if (exit.has_lost_link) {
    return fail({Reason::FunctionError,
                 "the function closed file descriptors that are rankrun's; close only your own, or "
                 "run it as a command"});
  }
  Failure failure = rank::failure_of(exit.wait_status);
  failure.message = "the rank " + failure.message;
  if (failure.exit_code) failure.message += " before its work was done";
  fail(std::move(failure));
}

void RankProcess::fail(Failure failure) {
  output_->flush();
  if (std::exchange(has_failed_, true) || peers_.expects_exits()) return;
  if (failure.signal == "SIGKILL" && oom_kills() > earlier_oom_kills_) {
    failure.reason = Reason::OutOfMemory;
    failure.message += " for lack of memory";
  }
  // A crash or a command's exit code does not tell that the GPU was the cause.
  if (gpu_ && failure.reason != Reason::DeviceError) {
    if (const auto fault = hardware_fault(gpu_->uuid, gpu_->memory_errors)) {
      failure.reason = Reason::DeviceError;
      failure.message = fmt::format("{} {}; {}", gpu_->uuid, *fault, failure.message);
    }
  }
  if (uses_open_mpi_) {
    failure.reason = Reason::BadModule;
    failure.message =
        "the rank uses Open MPI, in which each rank would be a world of its own.\nRun it as a "
        "command, or build it with MPICH; for mpi4py, use its wheel from PyPI.";
  }
  // A message of several lines brings its own traceback, which is in the output too.
  const std::string last_lines = output_->last_lines();
  if (!failure.message.contains('\n') && !last_lines.empty()) {
    failure.message += ". Its last output:\n" + last_lines;
  }
  failure.rank = placement_.rank;
  if (failure.stacks.empty() && failure.reason != Reason::Stall)
    failure.stacks = crash_stack(failure);
  const Echo told = recent_echo();
  const Echo echo =
      told == Echo::None ? echo_in(failure.message.substr(0, failure.message.find('\n'))) : told;
  peers_.fail({std::move(failure), echo});
}

}  // namespace rankrun::worker::supervisor
