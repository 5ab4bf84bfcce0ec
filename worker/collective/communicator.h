#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/tensor/tensor.h"
#include "worker/collective/ledger.h"
#include "worker/collective/transport.h"
#include "worker/device/device.h"

namespace rankrun::worker::collective {

// An ordered group of ranks and its collectives. Roots and peers are places in the group. Every
// member makes the same calls in the same order, from one thread at a time.
//
// Tensors are on the rank's device, and operations are ordered on its stream. Tensors are split and
// joined along their first axis. An operation returns its result: `out` if that is given, which
// needs the result's dtype and element count, or else a new tensor. Only all_reduce works in place.
//
// A wrong argument is a FunctionError, and a failure of the transport a CollectiveError. Calls that
// differ between members are the coordinator's to report, from the ledger. On the CPU such a call
// never returns.
class Communicator {
 public:
  using OptionalTensor = std::optional<Tensor>;

  // The world. `device` must outlive it.
  Communicator(std::unique_ptr<Transport> transport, Device& device, int rank, int size);

  int rank() const { return rank_; }
  int size() const { return size_; }
  Device& device() const { return device_; }

  // One for the world and all of its subgroups.
  Ledger& ledger() { return *ledger_; }

  // For the report: "mpich" or "nccl", with the version.
  std::string transport() const { return transport_->name(); }

  // Points to the MPI_Comm on the CPU, and to the ncclComm_t on CUDA.
  void* native_handle() { return transport_->native_handle(); }

  // Reductions take integers and real floats of up to 64 bits. The rest take any dtype.
  Tensor all_reduce(const Tensor& in, ReduceOp op, const OptionalTensor& out = {});
  Tensor reduce_scatter(const Tensor& in, ReduceOp op, const OptionalTensor& out = {});
  Tensor all_gather(const Tensor& in, const OptionalTensor& out = {});
  Tensor all_to_all(const Tensor& in, const OptionalTensor& out = {});
  void broadcast(const Tensor& tensor, int root);

  // Only the root's `whole` is looked at, and only the root gets a result from gather.
  void scatter(const OptionalTensor& whole, const Tensor& part, int root);
  OptionalTensor gather(const Tensor& part, int root, const OptionalTensor& whole = {});

  // Messages between two ranks match in order. The receiver checks tag, dtype and element count. A
  // send may wait for its recv, so ranks that do both in a ring use send_recv.
  void send(const Transfer& outgoing) { exchange("send", &outgoing, nullptr); }
  void recv(const Transfer& incoming) { exchange("recv", nullptr, &incoming); }
  void send_recv(const Transfer& outgoing, const Transfer& incoming) {
    exchange("send_recv", &outgoing, &incoming);
  }

  void barrier();

  // The group of these members, in this order. They alone call it, and only the first call with a
  // list communicates. The result lives as long as this communicator.
  Communicator& subgroup(const std::vector<int>& ranks);

  // Waits until all work on the device's stream is done, and throws if a collective in it failed.
  void wait();

  // Ends an orderly run. Every rank calls it on the world communicator, as its last operation.
  void finish();

 private:
  using Reduction = void (Transport::*)(const Tensor&, const Tensor&, ReduceOp);

  Communicator(std::unique_ptr<Transport> transport, const Communicator& parent,
               Ledger::Account& account, int rank);

  // Enters the call in the ledger, and carries it out unless its tensor is empty.
  void perform(const Call& call, const auto& operation);
  void agree_on(Ballot& ballot);
  void reduce_on_ballot(const Call& call, const Tensor& out);
  void reduce(Reduction reduction, const Tensor& in, const Tensor& out, ReduceOp op);
  void exchange(std::string_view operation, const Transfer* outgoing, const Transfer* incoming);
  Tensor fetch(const Tensor& tensor);

  std::unique_ptr<Transport> transport_;
  Device& device_;
  int rank_;
  int size_;
  std::shared_ptr<Ledger> ledger_;
  Ledger::Account& account_;
  std::map<std::vector<int>, std::unique_ptr<Communicator>> subgroups_;
};

}  // namespace rankrun::worker::collective
