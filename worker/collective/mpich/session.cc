#include "worker/collective/mpich/session.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <list>
#include <sstream>

namespace rankrun::worker::collective {
namespace {

// Sets a variable while it lives. Other libraries take PMI's variables as a sign to start an MPI.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const auto& value) : name_(name) {
    ::setenv(name, fmt::to_string(value).c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { ::unsetenv(name_); }

 private:
  const char* name_;
};

// MPICH keeps its shared memory's name until MPI_Finalize, which a killed rank never reaches.
void unlink_shared_memory() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const size_t path = line.find("/dev/shm/mpich_");
    if (path != std::string::npos) ::unlink(line.c_str() + path);
  }
}

// Every rank would search the machine's devices, and prepare UCX for work that it never gets.
std::list<ScopedVariable> set_shortcuts(const Placement& placement) {
  std::list<ScopedVariable> variables;
  const auto set_default = [&](const char* name, const char* value) {
    if (std::getenv(name) == nullptr) variables.emplace_back(name, value);
  };
  set_default("MPIR_CVAR_INIT_SKIP_PMI_BARRIER", "1");  // It is for debuggers.
  if (!may_use_rdma(placement)) set_default("HWLOC_COMPONENTS", "-pci,-linuxio,-x86");
  if (placement.single_machine) {  // MPICH's own shared memory carries the messages.
    set_default("UCX_PROTO_ENABLE", "n");
    set_default("UCX_MM_FIFO_SIZE", "16");
    set_default("UCX_MM_RX_BUFS_GROW", "16");
  }
  return variables;
}

// The hook can be set only in a running MPI. In a session, it is there as the world is made, for
// which the ranks wait for each other many times.
void start_world() {
  MPI_Info hints = MPI_INFO_NULL;
  MPI_Session session = MPI_SESSION_NULL;
  check_mpi(MPI_Info_create(&hints), "start-up");
  check_mpi(MPI_Info_set(hints, "thread_level", "MPI_THREAD_MULTIPLE"), "start-up");
  check_mpi(MPI_Session_init(hints, MPI_ERRORS_RETURN, &session), "start-up");
  check_mpi(MPI_Info_free(&hints), "start-up");
  start_patience();
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided), "start-up");
  check_mpi(MPI_Session_finalize(&session), "start-up");
}

}  // namespace

void start_mpi(const Meeting& meeting) {
  // A rank that fails before it gets here then leaves the others waiting with no file made yet.
  meeting.store.barrier();

  const ScopedVariable fd("PMI_FD", meeting.pmi_fd);
  const ScopedVariable rank("PMI_RANK", meeting.placement.rank);
  const ScopedVariable size("PMI_SIZE", meeting.placement.world_size);
  const auto shortcuts = set_shortcuts(meeting.placement);
  start_world();
  for (const MPI_Comm comm : {MPI_COMM_WORLD, MPI_COMM_SELF}) {
    check_mpi(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN), "start-up");
  }
  check_mpi(MPI_Barrier(MPI_COMM_WORLD), "start-up");
  unlink_shared_memory();
}

void finish_mpi() {
  check_mpi(MPI_Barrier(MPI_COMM_WORLD), "shutdown");
  stop_patience();
  check_mpi(MPI_Finalize(), "shutdown");
}

std::string mpich_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length), "reading the version");
  std::string word;
  std::istringstream(text.data()) >> word >> word >> word;  // "MPICH Version: 5.0.2"
  return word;
}

}  // namespace rankrun::worker::collective
