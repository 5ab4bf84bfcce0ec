// The nccl plugin. It moves data as bytes, and builds all-to-all, scatter and gather from sends and
// receives, because a host may have an NCCL older than 2.28, which lacks them.

#include <dlfcn.h>

#include <cstring>
#include <span>

#include "common/base/error.h"
#include "worker/collective/connect.h"
#include "worker/collective/nccl/session.h"
#include "worker/collective/transport.h"

namespace rankrun::worker::collective {
namespace {

int nccl_version() {
  int version = 0;
  check_nccl(ncclGetVersion(&version), "reading the version");
  return version;
}

class NcclTransport final : public Transport {
 public:
  NcclTransport(std::shared_ptr<NcclSession> session, const ncclUniqueId& id, int rank, int size)
      : session_(std::move(session)),
        device_(session_->device()),
        stream_(static_cast<cudaStream_t>(device_.stream())),
        comm_(session_->open(id, rank, size)),
        rank_(rank),
        size_(size) {}

  std::string name() const override {
    const int version = nccl_version();
    return fmt::format("nccl {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  }

  void* native_handle() override { return static_cast<void*>(&comm_); }
  bool reduces(DType dtype, ReduceOp op) const override { return nccl_reduces(dtype, op); }

  void all_reduce(const Tensor& in, const Tensor& out, ReduceOp op) override {
    settle("all_reduce", ncclAllReduce(in.data.get(), out.data.get(), in.element_count(),
                                       nccl_type(in.dtype), nccl_op(op), comm_, stream_));
  }

  void reduce_scatter(const Tensor& in, const Tensor& out, ReduceOp op) override {
    settle("reduce_scatter", ncclReduceScatter(in.data.get(), out.data.get(), out.element_count(),
                                               nccl_type(in.dtype), nccl_op(op), comm_, stream_));
  }

  void all_gather(const Tensor& in, const Tensor& out) override {
    settle("all_gather", ncclAllGather(in.data.get(), out.data.get(), in.byte_count(), ncclUint8,
                                       comm_, stream_));
  }

  void broadcast(const Tensor& tensor, int root) override {
    settle("broadcast", ncclBroadcast(tensor.data.get(), tensor.data.get(), tensor.byte_count(),
                                      ncclUint8, root, comm_, stream_));
  }

  void all_to_all(const Tensor& in, const Tensor& out) override {
    move("all_to_all", parts_of(in), parts_of(out));
  }

  void scatter(const Tensor& whole, const Tensor& part, int root) override {
    move("scatter", rank_ == root ? parts_of(whole) : Messages(), {message(part, root)});
  }

  void gather(const Tensor& part, const Tensor& whole, int root) override {
    move("gather", {message(part, root)}, rank_ == root ? parts_of(whole) : Messages());
  }

  void exchange(const Transfer* outgoing, const Transfer* incoming) override {
    const auto side = [](const Transfer* transfer) {
      const bool nothing = transfer == nullptr || transfer->tensor.byte_count() == 0;
      return nothing ? Messages() : Messages{message(transfer->tensor, transfer->peer)};
    };
    move("send or recv", side(outgoing), side(incoming));
  }

  void barrier() override {
    const Tensor token = device_.allocate(DType::UInt8, {1});
    settle("barrier", ncclAllReduce(token.data.get(), token.data.get(), 1, ncclUint8, ncclMax,
                                    comm_, stream_));
    wait();
  }

  // ncclCommSplit would need every rank of this group. So the first member hands out a new id,
  // once all have asked for it: then the deadline does not count the wait for a late member.
  std::unique_ptr<Transport> subgroup(const std::vector<int>& ranks, int place) override {
    ncclUniqueId id = place == 0 ? new_nccl_id() : ncclUniqueId{};
    const Tensor on_host = host_tensor(DType::UInt8, {sizeof id});
    std::memcpy(on_host.data.get(), &id, sizeof id);
    wait();
    const Tensor letter = device_.to_device(on_host);
    const Tensor request = device_.allocate(DType::UInt8, {1});
    if (place == 0) {
      const auto others = std::span(ranks).subspan(1);
      for (const int other : others) move("subgroup", {}, {message(request, other)});
      for (const int other : others) move("subgroup", {message(letter, other)}, {});
    } else {
      move("subgroup", {message(request, ranks[0])}, {});
      move("subgroup", {}, {message(letter, ranks[0])});
    }
    wait();
    std::memcpy(&id, device_.to_host(letter).data.get(), sizeof id);
    return std::make_unique<NcclTransport>(session_, id, place, ranks.size());
  }

  void wait() override { session_->wait(); }
  void finish() override { session_->close(comm_); }

 private:
  struct Message {
    std::byte* data;
    size_t bytes;
    int peer;
  };
  using Messages = std::vector<Message>;

  static Message message(const Tensor& tensor, int peer) {
    return {tensor.data.get(), tensor.byte_count(), peer};
  }

  // Part i of the tensor, to or from member i.
  Messages parts_of(const Tensor& whole) const {
    const size_t bytes = whole.byte_count() / size_;
    Messages parts(size_);
    for (int i = 0; i < size_; ++i) parts[i] = {whole.data.get() + i * bytes, bytes, i};
    return parts;
  }

  // All at once, so that none waits for another.
  void move(std::string_view operation, const Messages& sends, const Messages& receives) {
    check_nccl(ncclGroupStart(), operation);
    for (const auto& [data, bytes, peer] : sends) {
      check_nccl(ncclSend(data, bytes, ncclUint8, peer, comm_, stream_), operation);
    }
    for (const auto& [data, bytes, peer] : receives) {
      check_nccl(ncclRecv(data, bytes, ncclUint8, peer, comm_, stream_), operation);
    }
    settle(operation, ncclGroupEnd());
  }

  void settle(std::string_view operation, ncclResult_t status) {
    NcclSession::settle(comm_, status, operation);
  }

  std::shared_ptr<NcclSession> session_;
  Device& device_;
  cudaStream_t stream_;
  ncclComm_t comm_;
  int rank_;
  int size_;
};

// Older ones have no communicator that does not block.
void check_version() {
  if (nccl_version() >= NCCL_VERSION(2, 14, 0)) return;
  Dl_info library{};
  ::dladdr(reinterpret_cast<void*>(&ncclGetVersion), &library);
  throw Error(Reason::MissingRuntime, "device: cuda needs NCCL 2.14 or later, but {} is older",
              library.dli_fname);
}

ncclUniqueId share_id(const Meeting& meeting) {
  constexpr const char* kKey = "nccl-id";
  if (meeting.placement.rank == 0) {
    const ncclUniqueId id = new_nccl_id();
    meeting.store.put(kKey, {id.internal, sizeof id.internal});
  }
  meeting.store.barrier();
  ncclUniqueId id{};
  meeting.store.get(kKey).copy(id.internal, sizeof id.internal);
  return id;
}

}  // namespace

extern "C" Transport* rankrun_connect(Device& device, const Meeting& meeting) {
  const Placement& placement = meeting.placement;
  check_version();
  ::dlopen("libibverbs.so.1", RTLD_NOW);  // For NCCL: the host's, or else this plugin finds ours.
  return new NcclTransport(std::make_shared<NcclSession>(device, meeting.deadline),
                           share_id(meeting), placement.rank, placement.world_size);
}

}  // namespace rankrun::worker::collective
