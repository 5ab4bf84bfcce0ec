#include "worker/supervisor/rank_process.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "common/net/socket.h"
#include "worker/device/nvml.h"
#include "worker/rank/environment.h"
#include "worker/rank/processes.h"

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

}  // namespace

RankProcess::RankProcess(const Workplace& place, const Placement& placement, Peers& peers,
                         const Fd& socket)
    : spec_(place.spec), placement_(placement), peers_(peers), earlier_oom_kills_(oom_kills()) {
  auto [control, ranks_control] = net::socket_pair(SOCK_STREAM);
  auto [pmi, ranks_pmi] = net::socket_pair(SOCK_STREAM);
  auto [output, ranks_output] = make_pipe();
  const std::string group = spec_.has_items || placement.group != 0
                                ? fmt::format("group {}, ", index_of_group(placement.group))
                                : "";
  LogForwarder::Destination to_client;
  if (spec_.has_client) to_client = [this](const std::string& line) { peers_.show(line); };
  output_.emplace(place.loop, std::move(output), fmt::format("{}rank {}", group, placement.rank),
                  to_client, fmt::format("Component: {}", rank::kNoOpenMpi));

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
        arrive(arrival);
        waits_ = true;
      },
      [this](const Staging& staging) { peers_.note(staging); },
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

// On the CPU a module finds MPI running.
bool RankProcess::starts_own_mpi() const {
  return placement_.world_size > 1 && (spec_.is_command() || spec_.device != DeviceKind::Cpu);
}

void RankProcess::begin() {
  ++mpi_.starts;
  if (starts_own_mpi()) peers_.tell(mpi_);
}

void RankProcess::arrive(const Arrive& arrival) {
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
  if (output_->has_shown_sign()) {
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
  peers_.fail(std::move(failure));
}

}  // namespace rankrun::worker::supervisor
