#include "worker/stacks/calls.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "common/base/text.h"

namespace rankrun::worker::stacks {
namespace {

using Kind = WaitingCall::Kind;

struct Sign {
  std::string_view prefix;
  std::string_view ending;
  Kind kind;
};

constexpr auto kSigns = std::to_array<Sign>({
    {"gloo::transport::", "::waitRecv", Kind::Sleeping},
    {"gloo::transport::", "::waitSend", Kind::Sleeping},
    {"c10d::TCPStore::", "::doWait", Kind::Sleeping},
    {"c10d::TCPStore::", "::waitForWorkers", Kind::Polling},
    {"ncclCommInit", "", Kind::Polling},
    {"xla::", "CoordinationServiceAgent::Connect", Kind::Polling},
    {"xla::", "CoordinationServiceAgent::GetKeyValue", Kind::Polling},
    {"xla::", "CoordinationServiceAgent::WaitAtBarrier", Kind::Polling},
    {"xla::", "CoordinationServiceAgent::Shutdown", Kind::Finalizing},
    {"xla::", "CoordinationServiceAgent::ShutdownInternal", Kind::Finalizing},
});

bool is_own(const Frame& frame) {
  return frame.library == "librankrun_collective.so" || frame.library == "librankrun_mpich.so" ||
         frame.library == "librankrun_nccl.so";
}

bool is_mpi(const Frame& frame) {
  return frame.library.starts_with("libmpi") || frame.function.starts_with("MPI_") ||
         frame.function.starts_with("PMPI_");
}

// The frame of the call that the program made may have given way to one of its callee.
std::optional<WaitingCall> mpi_call_in(const Frames& frames, size_t outermost) {
  std::string name = "MPI";
  for (size_t index = 0; index <= outermost; ++index) {
    const std::string& function = frames[index].function;
    if (function.starts_with("MPI_") || function.starts_with("PMPI_")) {
      name = function.substr(function.find('M'));
    } else if (is_mpi(frames[index]) && lower(function).ends_with("_finalize")) {
      name = "MPI_Finalize";
    }
  }
  if (name.starts_with("MPI_File")) return std::nullopt;
  return WaitingCall{name == "MPI_Finalize" ? Kind::Finalizing : Kind::Polling, outermost, name};
}

}  // namespace

std::optional<WaitingCall> waiting_call_in(const Frames& frames) {
  for (size_t index = frames.size(); index-- > 0;) {
    const std::string& function = frames[index].function;
    const std::string last = function.substr(function.rfind(':') + 1);
    if (is_own(frames[index])) return WaitingCall{Kind::Own, index, last};
    if (is_mpi(frames[index])) return mpi_call_in(frames, index);
    for (const auto& [prefix, ending, kind] : kSigns) {
      if (function.starts_with(prefix) && function.ends_with(ending))
        return WaitingCall{kind, index, last};
    }
  }
  return std::nullopt;
}

}  // namespace rankrun::worker::stacks
