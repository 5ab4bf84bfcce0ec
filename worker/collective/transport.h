#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/tensor/tensor.h"

namespace rankrun::worker::collective {

// The numbers are part of the interface to modules.
enum class ReduceOp { Sum = 0, Product = 1, Min = 2, Max = 3, Average = 4 };

struct Ballot;

// One direction of a point-to-point exchange.
struct Transfer {
  Tensor tensor;
  int peer = 0;
  int tag = 0;
};

// A group of ranks in one collective library. Communicator has checked every argument: tensors are
// on the rank's device, fit each other, and are not empty except in exchange. Operations are
// ordered on the device's stream. Errors are CollectiveError.
//
// Only finish releases anything. A rank that fails is killed, since closing could wait for ever.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual std::string name() const = 0;
  virtual void* native_handle() = 0;

  // Every transport has all but Average for 32-bit and 64-bit numbers.
  virtual bool reduces(DType dtype, ReduceOp op) const = 0;

  virtual void all_reduce(const Tensor& in, const Tensor& out, ReduceOp op) = 0;
  virtual void reduce_scatter(const Tensor& in, const Tensor& out, ReduceOp op) = 0;
  virtual void all_gather(const Tensor& in, const Tensor& out) = 0;
  virtual void all_to_all(const Tensor& in, const Tensor& out) = 0;
  virtual void broadcast(const Tensor& tensor, int root) = 0;

  // `whole` has data only on the root.
  virtual void scatter(const Tensor& whole, const Tensor& part, int root) = 0;
  virtual void gather(const Tensor& part, const Tensor& whole, int root) = 0;

  // Sends and receives at once. Either may be null. Tags are ignored.
  virtual void exchange(const Transfer* outgoing, const Transfer* incoming) = 0;

  // Returns when all ranks have called it.
  virtual void barrier() = 0;

  // Gives every rank all of their ballots merged. A library that works on a stream does nothing.
  virtual void poll(Ballot& /*ballot*/) {}

  // Called by the listed ranks only. This one is ranks[place].
  virtual std::unique_ptr<Transport> subgroup(const std::vector<int>& ranks, int place) = 0;

  virtual void wait() = 0;
  virtual void finish() = 0;
};

}  // namespace rankrun::worker::collective
