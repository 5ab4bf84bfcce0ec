#include "worker/collective/mpich/session.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <thread>

namespace rankrun::worker::collective {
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

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// A gap of this many empty polls means that MPICH moved data, or that this is another wait. The
// shortest gap so far stands for an empty poll, whose cost depends on the CPU and the network.
constexpr int kWork = 5;
constexpr auto kSpin = 20us;

std::atomic<bool> stopped = false;

int on_poll(MPIX_Async_thing /*thing*/) {
  thread_local Clock::time_point last_poll;
  thread_local Clock::time_point idle_since;
  thread_local Clock::duration empty_poll = 1ms;
  if (stopped) return MPIX_ASYNC_DONE;
  const Clock::time_point now = Clock::now();
  empty_poll = std::min(empty_poll, now - last_poll);
  if (now - last_poll > std::max<Clock::duration>(kWork * empty_poll, 3us)) idle_since = now;
  last_poll = now;
  if (now - idle_since > kSpin) std::this_thread::sleep_for(1us);
  return MPIX_ASYNC_NOPROGRESS;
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

void start_patience() {
  check_mpi(MPIX_Async_start(on_poll, nullptr, MPIX_STREAM_NULL), "start-up");
}

void stop_patience() { stopped = true; }

}  // namespace rankrun::worker::collective
