#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "common/base/plugin.h"
#include "common/base/text.h"
#include "worker/rank/crash.h"
#include "worker/rank/environment.h"
#include "worker/rank/processes.h"
#include "worker/rank/stages.h"

namespace rankrun::worker::rank {
namespace {

namespace fs = std::filesystem;

int wait_for_program(pid_t child) {
  StopWatcher watcher;
  while (true) {
    // Without WNOWAIT the watcher would not see the stop.
    siginfo_t state{};
    checked(TEMP_FAILURE_RETRY(::waitid(P_ALL, 0, &state, WEXITED | WSTOPPED | WNOWAIT)),
            "wait for the command");
    if (state.si_pid != child) {
      ::waitpid(state.si_pid, nullptr, WNOHANG | WUNTRACED);  // An orphan of the program's.
      continue;
    }
    if (int status = 0; ::waitpid(child, &status, WNOHANG) == child) return status;
    ::sleep(1);
    if (const std::optional<int> stopped = watcher.check(child)) return *stopped;
  }
}

// Runs the program in the rank's process group, and returns its wait status.
int run_program(const std::string& path, const std::vector<std::string>& words, int pmi_fd) {
  const std::vector<char*> arguments = c_strings(words);
  auto [refusal, childs_refusal] = make_pipe();
  const pid_t child = checked(::fork(), "start the command");
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::fcntl(pmi_fd, F_SETFD, 0);
    allow_reading();
    ::execv(path.c_str(), arguments.data());
    const int code = errno;
    ::_exit(::write(childs_refusal.get(), &code, sizeof code) < 0 ? 126 : 127);
  }
  // The group's SIGTERM is for the program. If this process ended, the program would be killed.
  std::signal(SIGTERM, SIG_IGN);
  childs_refusal = Fd();

  const int status = wait_for_program(child);
  let_leftovers_drain();
  end_leftovers();
  std::signal(SIGTERM, SIG_DFL);
  if (int code = 0; WIFEXITED(status) && ::read(refusal.get(), &code, sizeof code) > 0) {
    throw Error(Reason::BadModule, "cannot run {}: {}{}", path, errno_text(code),
                code == ENOENT ? "; its interpreter is missing, or its #! line ends in CR LF" : "");
  }
  return status;
}

class Command final : public Callee {
 public:
  explicit Command(const Rank& rank) : rank_(rank) {}

  void meet(Device* /*device*/, output::RankRecord& /*record*/) override {
    set("PMI_FD", std::to_string(rank_.pmi_fd));
    set("PMI_RANK", std::to_string(rank_.placement.rank));
    set("PMI_SIZE", std::to_string(rank_.placement.world_size));
    ::setenv("MPIR_CVAR_PMI_VERSION", "1", 0);  // MPICH refuses to choose between that and PMIx.
    // Where mpi4py's wheel looks for MPI: the MPICH that the loader knows, and else rankrun's.
    const std::string libraries =
        fmt::format("libmpi.so.12:{}/librankrun_mpi.so", library_folder());
    ::setenv("MPI4PY_LIBMPI", libraries.c_str(), 0);
    if (rank_.placement.world_size > 1) export_pmix(rank_.placement, rank_.link);
  }

  void fetch(Fetched& call) override {
    if (call.input && call.fetches(*call.input)) fetch_input_file(rank_, call);
  }

  void load(Fetched& call) override {
    if (call.is_rehearsal && call.has_own_files()) return;
    output_ = call.folder ? "" : call.output_path;

    const std::string& name = call.command.front();
    // spec.files has moved the working folder away from where other relative paths start.
    const bool is_elsewhere = name.contains('/') && !fs::exists(name);
    const char* search_path = std::getenv("PATH");
    program_ =
        find_program(is_elsewhere ? (rank_.spec.pod.base_folder / fs::path(name)).string() : name,
                     search_path == nullptr ? "" : search_path, Reason::BadModule);
  }

  runtime::Results run(const Call& call) override {
    if (const int status = run_program(program_, call.command, rank_.pmi_fd); status != 0) {
      Failure failure = failure_of(status);
      failure.message = "the command " + failure.message;
      if (failure.exit_code) failure.reason = Reason::FunctionError;
      throw Failed{failure};
    }
    if (!call.destination()) {
      if (rank_.placement.rank == 1 && fs::exists(output_)) {
        say("only rank 0's $RANKRUN_OUTPUT is kept, since {} has no {{rank}}",
            call.first_ranks_output->redacted());
      }
      return {};
    }
    if (!fs::is_regular_file(output_)) {
      throw Error(Reason::BadModule,
                  "the command ended without writing the file $RANKRUN_OUTPUT, for the output {}",
                  call.destination()->redacted());
    }
    return {.tensors = {map_file(output_)}, .is_file = true};
  }

 private:
  static void set(const char* name, const std::string& value) { ::setenv(name, value.c_str(), 1); }

  const Rank& rank_;
  std::string program_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Callee> command_callee(const Rank& rank) { return std::make_unique<Command>(rank); }

}  // namespace rankrun::worker::rank
