#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "common/api/job.h"
#include "common/api/status.h"
#include "worker/protocol/placement.h"

// What a supervisor hands to the processes below it. It holds no credential.
namespace rankrun::worker::inline protocol {

// What a pod's ranks run on.
struct Software {
  std::string image;  // As in Location. Only a job with items asks for it.
  Packages packages;
  std::string digest;       // Of their files.
  std::string environment;  // The virtual environment that has them, if the job has requirements.
  std::string site_packages;
};

// A pod, as one job has it.
struct Pod {
  int index = 0;
  std::string name;
  std::string node;
  std::string address;      // Its IP address.
  std::string base_folder;  // Where relative paths start.
  std::string work_folder;  // For this pod and this job alone.
  bool single_machine = false;
  Software software;
};

// What is the same for all of a pod's ranks, in every attempt.
struct Setup {
  Job job;
  Pod pod;
};

std::string encode_setup(const Setup& setup);
Setup decode_setup(std::string_view bytes);

// The slice of that which a session needs: nothing of any call.
struct SessionSpec {
  Pod pod;
  std::string job_uid;
  Layout layout;
  Mesh mesh;
  DeviceKind device = DeviceKind::Cpu;
  std::string runtime;  // Empty for a command.
  bool has_items = false;
  bool has_client = false;
  int backoff_limit = 0;
  std::chrono::seconds start_deadline{};
  std::optional<int64_t> stall_timeout_seconds;
  bool has_checkpoint = false;

  bool is_command() const { return runtime.empty(); }
};

// With a placement, the mesh is that of its group.
SessionSpec session_spec(const Setup& setup, const std::optional<Placement>& placement = {});

// Where one of the pod's ranks stands. `rank` is among all of the job's. Only a client's
// groups need naming.
Placement place(Layout layout, const Pod& pod, int rank, int attempt,
                std::optional<int> group = {});

// The rank of the job that is rank 0 of the placement's group.
int first_rank(const Placement& placement);

// A zygote starts with this descriptor, a SOCK_SEQPACKET socket.
inline constexpr int kZygoteLinkFd = 3;

// An interpreter exits with this code, having printed why, if it cannot be the zygote.
inline constexpr int kUnfitInterpreter = 127;

}  // namespace rankrun::worker::inline protocol
