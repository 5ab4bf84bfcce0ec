#include "worker/rank/environment.h"

#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include <nlohmann/json.hpp>

#include "common/base/host.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/net/socket.h"
#include "data/tensor/mesh.h"
#include "worker/protocol/requests.h"
#include "worker/protocol/wire.h"

namespace rankrun::worker::rank {
namespace {

constexpr const char* kHostsKey = "hosts";
constexpr std::array kPortNames = {"MASTER_PORT", "NVFUSER_MASTER_PORT", "XLA_COORDINATOR_PORT"};

template <typename Value>
void set(const char* name, const Value& value) {
  ::setenv(name, fmt::to_string(value).c_str(), 1);
}

// MPICH copies a large message straight from the sender's memory, and aborts where that is refused,
// as by containerd's default seccomp profile. The parent stands for the other ranks: if it may be
// read, only the null address is at fault.
bool may_read_other_ranks() {
  char byte = 0;
  const iovec here{&byte, 1};
  const iovec there{nullptr, 1};
  return ::process_vm_readv(::getppid(), &here, 1, &there, 1, 0) < 0 && errno == EFAULT;
}

template <typename Value>
void set_default(const char* name, const Value& value) {
  ::setenv(name, fmt::to_string(value).c_str(), 0);
}

// The number of the rank's host, as seat() has them, among those of its world.
int host_number(const SessionSpec& spec, const Placement& placement, const Device& device) {
  const int pod = spec.pod.index - pod_of_rank(spec.layout, first_rank(placement));
  if (device.kind() == DeviceKind::Cpu) return pod;
  const int gpus = device.count();
  const int first =
      placement.host_rank - (spec.pod.single_machine ? placement.rank : placement.local_rank);
  const int round = placement.host_rank / gpus - first / gpus;
  return spec.pod.single_machine ? round
                                 : pod * ((spec.layout.ranks_per_pod + gpus - 1) / gpus) + round;
}

void export_place(const SessionSpec& spec, const Placement& placement, const Device& device,
                  Store& store) {
  const Placement seated = seat(placement, device);
  set("RANK", placement.rank);
  set("WORLD_SIZE", placement.world_size);
  set("LOCAL_RANK", seated.local_rank);
  set("LOCAL_WORLD_SIZE", seated.local_size);
  set("GROUP_RANK", host_number(spec, placement, device));
  set("GROUP_WORLD_SIZE", store.get(kHostsKey));
  set("RANKRUN_ATTEMPT", placement.attempt);

  const bool is_cuda = device.kind() == DeviceKind::Cuda;
  const Json place = {{"rank", placement.rank},
                      {"world_size", placement.world_size},
                      {"local_rank", seated.local_rank},
                      {"local_size", seated.local_size},
                      {"attempt", placement.attempt},
                      {"device", is_cuda ? fmt::format("cuda:{}", device.ordinal()) : "cpu"},
                      {"axes", spec.mesh.axes},
                      {"shape", spec.mesh.shape},
                      {"coordinates", coordinates_of(spec.mesh, placement.rank)}};
  set("RANKRUN_PLACE", place.dump(-1, ' ', /*ensure_ascii=*/true));
}

void export_torchrun(const SessionSpec& spec, const Placement& placement) {
  set("ROLE_RANK", placement.rank);
  set("ROLE_WORLD_SIZE", placement.world_size);
  set_default("ROLE_NAME", "default");
  // Frameworks know torchrun by this one. With it, torch_xla would start no replicas in a module.
  if (spec.is_command()) set_default("TORCHELASTIC_RUN_ID", spec.job_uid);
  set("TORCHELASTIC_RESTART_COUNT", placement.attempt - 1);
  set("TORCHELASTIC_MAX_RESTARTS", spec.backoff_limit);
  set("TORCHELASTIC_USE_AGENT_STORE", "False");
  set_default("TORCHELASTIC_ERROR_FILE",
              fmt::format("{}/rank-{}-{}/error.json", spec.pod.work_folder, placement.group,
                          placement.rank));
  set_default("TORCH_NCCL_ASYNC_ERROR_HANDLING", 1);
  // Accelerate and Trainer would make each rank a world of its own.
  if (spec.device == DeviceKind::Cpu && placement.world_size > 1)
    set_default("ACCELERATE_USE_CPU", "true");
}

void export_gpu(const SessionSpec& spec, const Placement& placement, const Device& device) {
  // NCCL refuses two ranks on one card of one host, in MIG slices too. Pods on the host's network
  // have its name, and may have been given the same card.
  const bool is_shared = placement.host_size > device.count();
  const std::string host =
      fmt::format("{}-{}-{}", spec.job_uid, spec.pod.single_machine ? 0 : spec.pod.index,
                  placement.host_rank / device.count());
  if (is_shared) set("NCCL_HOSTID", host);
  if (!spec.pod.single_machine) set_default("NCCL_HOSTID", host);

  // JAX would take all GPUs, and most of their memory.
  if (placement.host_size > 1) set("JAX_LOCAL_DEVICE_IDS", device.ordinal());
  if (is_shared || !spec.is_command()) {
    set_default("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
  }
}

// Gloo would take the address that the host's name resolves to, which on a node is often loopback.
void export_interface(const SessionSpec& spec) {
  const std::string interface = net::interface_with(spec.pod.address);
  if (interface.empty()) return;
  for (const char* name : {"GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME", "FI_TCP_IFACE"}) {
    spec.pod.single_machine ? set(name, interface) : set_default(name, interface);
  }
}

}  // namespace

std::vector<Fd> reserve_ports(const Pod& pod, Store& store) {
  std::vector<Fd> reserved;
  store.put("MASTER_ADDR", pod.address);
  for (const char* name : kPortNames) {
    auto [socket, port] = net::reserve_port(pod.address);
    store.put(name, std::to_string(port));
    reserved.push_back(std::move(socket));
  }
  return reserved;
}

void count_hosts(const SessionSpec& spec, const Placement& placement, const Device& device,
                 Store& store) {
  if (placement.rank + 1 < placement.world_size) return;
  store.put(kHostsKey, std::to_string(host_number(spec, placement, device) + 1));
}

Placement seat(Placement placement, const Device& device) {
  if (device.kind() == DeviceKind::Cpu) return placement;
  placement.local_rank = device.ordinal();
  const int first = placement.host_rank - device.ordinal();
  placement.local_size = std::min(device.count(), placement.host_size - first);
  return placement;
}

void export_rank_variables(const SessionSpec& spec, const Placement& placement,
                           const Device& device, Store& store) {
  export_place(spec, placement, device, store);
  set(kRankFolderVariable, rank_folder(spec.pod, placement));
  ::unsetenv("RANKRUN_CHECKPOINT");
  if (spec.has_checkpoint) set("RANKRUN_CHECKPOINT", checkpoint_folder(spec.pod));
  export_torchrun(spec, placement);
  if (device.kind() == DeviceKind::Cuda) export_gpu(spec, placement, device);
  for (const char* name : kPortNames) set(name, store.get(name));
  const std::string master = store.get("MASTER_ADDR");
  set("MASTER_ADDR", master);
  set("JAX_COORDINATOR_ADDRESS", endpoint_of(master, store.get("XLA_COORDINATOR_PORT")));
  // nvFuser's server is the local rank 0 that finds "localhost" or its own host name here. It
  // crashes on a name that does not resolve, as a workstation's may not.
  const std::string own_name = spec.pod.single_machine ? "localhost" : host_name();
  set("NVFUSER_MASTER_ADDR", placement.rank == placement.local_rank ? own_name : master);
  export_interface(spec);
  if (spec.pod.single_machine)
    set("JAX_COORDINATOR_BIND_ADDRESS", std::getenv("JAX_COORDINATOR_ADDRESS"));
  if (placement.world_size > 1 && !spec.is_command()) set("OMPI_MCA_pml", kNoOpenMpi);
  if (!may_read_other_ranks()) set_default("MPIR_CVAR_CH4_CMA_ENABLE", 0);
}

std::string pmix_key(int rank) { return fmt::format("pmix-variables/{}", rank); }

void export_pmix(const Placement& placement, Store& store) {
  for (const auto& [name, value] : decode<Environment>(store.get(pmix_key(placement.rank)))) {
    set_default(name.c_str(), value);
  }
}

void export_call(const std::string& item, const std::string& input, const std::string& output) {
  for (const auto& [name, value] :
       {std::pair("RANKRUN_ITEM", item), {"RANKRUN_INPUT", input}, {"RANKRUN_OUTPUT", output}}) {
    if (value.empty()) {
      ::unsetenv(name);
    } else {
      set(name, value);
    }
  }
}

}  // namespace rankrun::worker::rank
