// Functions that look at the collective library beneath a rank.

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <thread>

#include <rankrun/mpi.h>

namespace {

using rankrun::Tensor;

Tensor scalar(int64_t value) {
  Tensor result = rankrun::empty<int64_t>({}, rankrun::kHost);
  *rankrun::data<int64_t>(result) = value;
  return result;
}

// The sum of the ranks of this one's parity, from MPI itself. For four ranks.
Tensor raw_mpi() {
  const int parity = rankrun::rank() % 2;
  int sum = rankrun::rank();
  const MPI_Comm comm = rankrun::mpi_comm(rankrun::world().subgroup({parity, parity + 2}));
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
  return scalar(sum);
}

// How often the rank gave up its core while it waited in barriers for rank 0.
Tensor sleeps_in_wait() {
  const auto sleeps = [] {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  };
  rankrun::world().barrier();
  const int64_t before = sleeps();
  for (int round = 0; round < 10; ++round) {
    if (rankrun::rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    rankrun::world().barrier();
  }
  return scalar(sleeps() - before);
}

// When the rank entered a barrier and when it left it. The last rank comes late.
Tensor barrier_times() {
  const auto now = [] { return std::chrono::steady_clock::now().time_since_epoch().count(); };
  if (rankrun::rank() + 1 == rankrun::world_size()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
  Tensor times = rankrun::empty<int64_t>({2}, rankrun::kHost);
  rankrun::data<int64_t>(times)[0] = now();
  rankrun::world().barrier();
  rankrun::data<int64_t>(times)[1] = now();
  return times;
}

// Prints the local address of each of the rank's IP sockets, after a collective.
void print_sockets() {
  rankrun::world().barrier();
  for (int fd = 0; fd < 1024; ++fd) {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    if (::getsockname(fd, address, &size) != 0) continue;
    std::array<char, NI_MAXHOST> host{"none"};
    if (storage.ss_family == AF_INET || storage.ss_family == AF_INET6) {
      ::getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    }
    std::printf("socket with IP address %s\n", host.data());
  }
}

// Prints the files that the rank has mapped.
void print_maps() { std::cout << std::ifstream("/proc/self/maps").rdbuf() << std::flush; }

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(raw_mpi, raw_mpi);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(sleeps_in_wait, sleeps_in_wait);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(barrier_times, barrier_times);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(print_sockets, print_sockets);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(print_maps, print_maps);
