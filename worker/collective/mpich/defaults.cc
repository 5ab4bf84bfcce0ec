// A library that every user of rankrun's MPICH loads with it, and by which mpi4py finds that.

#include <mpi.h>
#include <unistd.h>

#include <cstdlib>

// Keeps the linker from dropping the dependency.
extern "C" int rankrun_mpi_version(int* major, int* minor) { return MPI_Get_version(major, minor); }

// Between hosts, MPI_Dist_graph_create hangs on MPICH's default, UCX. Without RDMA, OFI would take
// libfabric's deprecated provider `sockets`, which is slower than `tcp`. The variables are not for
// all of a rank's processes, since an MPICH that was built without OFI refuses the first.
[[gnu::constructor]] static void prefer_ofi() {
  ::setenv("MPIR_CVAR_CH4_NETMOD", "ofi", 0);
  // Before `verbs` looks for a device, it reads all of /proc/kallsyms, which takes 50 ms.
  ::setenv("FI_PROVIDER", ::access("/dev/infiniband", F_OK) == 0 ? "^sockets" : "^sockets,verbs",
           0);
}
