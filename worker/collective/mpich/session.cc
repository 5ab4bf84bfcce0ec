#include "worker/collective/mpich/session.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "worker/collective/mpich/check.h"
#include "worker/collective/mpich/patience.h"

namespace rankrun {
namespace {

// Sets a variable while it lives. Other libraries take PMI's variables as a sign to start an MPI.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, int value) : name_(name) {
    ::setenv(name, std::to_string(value).c_str(), 1);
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

}  // namespace

void start_mpi(const Meeting& meeting) {
  // A rank that fails before it gets here then leaves the others waiting with no file made yet.
  meeting.store.barrier();

  const ScopedVariable fd("PMI_FD", meeting.pmi_fd);
  const ScopedVariable rank("PMI_RANK", meeting.placement.rank);
  const ScopedVariable size("PMI_SIZE", meeting.placement.world_size);
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided), "start-up");
  for (const MPI_Comm comm : {MPI_COMM_WORLD, MPI_COMM_SELF}) {
    check_mpi(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN), "start-up");
  }
  start_patience();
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

}  // namespace rankrun
