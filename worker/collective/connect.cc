#include "worker/collective/connect.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "common/base/plugin.h"

namespace rankrun::worker::collective {
namespace {

using Connect = Transport*(Device&, const Meeting&);

Connect* transport_plugin(DeviceKind device) {
  // The host's own come first. Only what is missing is then found on the plugin's run path.
  if (device == DeviceKind::Cuda) {
    for (const char* name : {"libnccl.so.2", "libibverbs.so.1"}) ::dlopen(name, RTLD_NOW);
  }
  return plugin_function<Connect>(device == DeviceKind::Cuda ? "nccl" : "mpich", "rankrun_connect",
                                  Reason::CollectiveError);
}

void set_default(const char* name, const char* value) { ::setenv(name, value, 0); }
void set_always(const char* name, const char* value) { ::setenv(name, value, 1); }

// UCX, beneath MPICH, reads its variables as it is loaded.
void configure_mpich(const Placement& placement) {
  // Signals are the supervisor's to report.
  set_default("UCX_ERROR_SIGNALS", "");
  set_default("UCX_DEBUG_SIGNO", "0");
  // UCX's hooks on mmap serve its cache of RDMA registrations, and placing them takes 0.4 s.
  if (!may_use_rdma(placement)) set_default("UCX_MEM_EVENTS", "no");
  if (placement.single_machine) {
    set_always("MPIR_CVAR_CH4_NETMOD", "ucx");
    set_always("UCX_TLS", "self,sysv");
    set_default("UCX_MODULES", "none");
  }
}

}  // namespace

bool may_use_rdma(const Placement& placement) {
  return !placement.single_machine && ::access("/dev/infiniband", F_OK) == 0;
}

void configure_nccl(const Placement& placement) {
  if (placement.single_machine) {
    set_always("NCCL_SOCKET_IFNAME", "=lo");
    set_always("NCCL_NET", "Socket");
    set_default("NCCL_RAS_ENABLE", "0");
  }
  // Its host memory needs the calls for NUMA, which a pod's seccomp profile refuses. NCCL 2.24 to
  // 2.26.3 do not notice that.
  if (::syscall(SYS_get_mempolicy, nullptr, nullptr, 0, nullptr, 0) != 0) {
    set_default("NCCL_CUMEM_HOST_ENABLE", "0");
  }
}

void preload_transport(DeviceKind device, const Placement& placement) {
  if (device == DeviceKind::Cpu) {
    configure_mpich(placement);
    transport_plugin(device);
    return;
  }
  configure_nccl(placement);
  try {
    transport_plugin(device);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // connect reports it. By then a host that lacks a GPU as well as NCCL has said so.
  }
}

std::unique_ptr<Communicator> connect(Device& device, const Meeting& meeting) {
  std::unique_ptr<Transport> transport(transport_plugin(device.kind())(device, meeting));
  return std::make_unique<Communicator>(std::move(transport), device, meeting.placement.rank,
                                        meeting.placement.world_size);
}

}  // namespace rankrun::worker::collective
