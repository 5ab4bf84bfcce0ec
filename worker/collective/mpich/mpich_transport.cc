// The mpich plugin. It uses MPI's large-count calls throughout, and moves data as bytes.

#include "worker/collective/connect.h"
#include "worker/collective/mpich/session.h"
#include "worker/collective/transport.h"

namespace rankrun::worker::collective {
namespace {

// The highest tag that MPI guarantees, which leaves the others to a module's own messages.
constexpr int kTag = 32767;

struct GroupHandle {
  GroupHandle() = default;
  GroupHandle(const GroupHandle&) = delete;
  GroupHandle& operator=(const GroupHandle&) = delete;
  ~GroupHandle() {
    if (group != MPI_GROUP_NULL) MPI_Group_free(&group);
  }

  MPI_Group group = MPI_GROUP_NULL;
};

// One side of MPI_Sendrecv.
struct Side {
  explicit Side(const Transfer* transfer) {
    if (transfer == nullptr) return;
    data = transfer->tensor.data.get();
    bytes = transfer->tensor.byte_count();
    peer = transfer->peer;
  }

  void* data = nullptr;
  MPI_Count bytes = 0;
  int peer = MPI_PROC_NULL;
};

class MpichTransport final : public Transport {
 public:
  MpichTransport(MPI_Comm comm, int size) : comm_(comm), size_(size) {
    // A module's own MPI code has the world too, and may receive from it with any tag.
    if (comm == MPI_COMM_WORLD) check_mpi(MPI_Comm_dup(comm, &messages_), "start-up");
  }

  std::string name() const override { return "mpich " + mpich_version(); }
  void* native_handle() override { return &comm_; }
  bool reduces(DType /*dtype*/, ReduceOp op) const override { return op != ReduceOp::Average; }

  void all_reduce(const Tensor& in, const Tensor& out, ReduceOp op) override {
    const void* source = in.data == out.data ? MPI_IN_PLACE : in.data.get();
    check_mpi(MPI_Allreduce_c(source, out.data.get(), in.element_count(), mpi_type(in.dtype),
                              mpi_op(in.dtype, op), comm_),
              "all_reduce");
  }

  void reduce_scatter(const Tensor& in, const Tensor& out, ReduceOp op) override {
    check_mpi(MPI_Reduce_scatter_block_c(in.data.get(), out.data.get(), out.element_count(),
                                         mpi_type(in.dtype), mpi_op(in.dtype, op), comm_),
              "reduce_scatter");
  }

  void all_gather(const Tensor& in, const Tensor& out) override {
    const MPI_Count bytes = in.byte_count();
    check_mpi(
        MPI_Allgather_c(in.data.get(), bytes, MPI_BYTE, out.data.get(), bytes, MPI_BYTE, comm_),
        "all_gather");
  }

  void all_to_all(const Tensor& in, const Tensor& out) override {
    const MPI_Count bytes = in.byte_count() / size_;
    check_mpi(
        MPI_Alltoall_c(in.data.get(), bytes, MPI_BYTE, out.data.get(), bytes, MPI_BYTE, comm_),
        "all_to_all");
  }

  void broadcast(const Tensor& tensor, int root) override {
    check_mpi(MPI_Bcast_c(tensor.data.get(), tensor.byte_count(), MPI_BYTE, root, comm_),
              "broadcast");
  }

  void scatter(const Tensor& whole, const Tensor& part, int root) override {
    const MPI_Count bytes = part.byte_count();
    check_mpi(MPI_Scatter_c(whole.data.get(), bytes, MPI_BYTE, part.data.get(), bytes, MPI_BYTE,
                            root, comm_),
              "scatter");
  }

  void gather(const Tensor& part, const Tensor& whole, int root) override {
    const MPI_Count bytes = part.byte_count();
    check_mpi(MPI_Gather_c(part.data.get(), bytes, MPI_BYTE, whole.data.get(), bytes, MPI_BYTE,
                           root, comm_),
              "gather");
  }

  void exchange(const Transfer* outgoing, const Transfer* incoming) override {
    const Side out(outgoing);
    const Side in(incoming);
    check_mpi(MPI_Sendrecv_c(out.data, out.bytes, MPI_BYTE, out.peer, kTag, in.data, in.bytes,
                             MPI_BYTE, in.peer, kTag, messages_, MPI_STATUS_IGNORE),
              "send or recv");
  }

  void poll(Ballot& ballot) override { merge_ballots(ballot, comm_); }

  void barrier() override { check_mpi(MPI_Barrier(comm_), "barrier"); }

  std::unique_ptr<Transport> subgroup(const std::vector<int>& ranks, int /*place*/) override {
    GroupHandle all;
    GroupHandle members;
    MPI_Comm comm = MPI_COMM_NULL;
    check_mpi(MPI_Comm_group(comm_, &all.group), "subgroup");
    check_mpi(MPI_Group_incl(all.group, ranks.size(), ranks.data(), &members.group), "subgroup");
    check_mpi(MPI_Comm_create_group(comm_, members.group, 0, &comm), "subgroup");
    check_mpi(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN), "subgroup");
    return std::make_unique<MpichTransport>(comm, ranks.size());
  }

  void wait() override {}

  void finish() override {
    check_mpi(MPI_Comm_free(&messages_), "shutdown");
    if (comm_ == MPI_COMM_WORLD) finish_mpi();
  }

 private:
  MPI_Comm comm_;
  MPI_Comm messages_ = comm_;
  int size_;
};

}  // namespace

extern "C" Transport* rankrun_connect(Device& /*device*/, const Meeting& meeting) {
  start_mpi(meeting);
  return new MpichTransport(MPI_COMM_WORLD, meeting.placement.world_size);
}

}  // namespace rankrun::worker::collective
