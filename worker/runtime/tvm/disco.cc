#include <tvm/ffi/container/shape.h>

#include "common/base/text.h"
#include "worker/runtime/tvm/host.h"

namespace rankrun::worker::runtime {
namespace {

using Args = ffi::PackedArgs;

collective::Communicator& world() { return served_context().world; }

// Disco counts elements and ignores shapes.
Tensor flat(ffi::AnyView value) {
  Tensor tensor = borrow(*value.cast<DLTensor*>(), served_context().device);
  tensor.shape = {tensor.element_count()};
  return tensor;
}

// The tensor that holds a part for each rank. Its size was fixed when the module was compiled.
Tensor whole_of(std::string_view operation, ffi::AnyView value, const Tensor& part) {
  Tensor whole = flat(value);
  const int64_t each = part.element_count();
  if (each > 0 && whole.element_count() % each == 0 &&
      whole.element_count() / each != world().size()) {
    throw Error(Reason::BadModule, "{} is compiled for num_workers={}, but the job has {}",
                operation, whole.element_count() / each, counted(world().size(), "rank"));
  }
  return whole;
}

collective::Communicator::OptionalTensor whole_on_root(std::string_view operation,
                                                       ffi::AnyView value, const Tensor& part) {
  if (world().rank() != 0) return std::nullopt;
  return whole_of(operation, value, part);
}

// (send, Shape[op], in_group, recv). Disco numbers its reductions as ReduceOp does.
ffi::Any all_reduce(Args args) {
  const auto op = static_cast<collective::ReduceOp>(args[1].cast<ffi::Shape>().at(0));
  world().all_reduce(flat(args[0]), op, flat(args[3]));
  return {};
}

// This and the next three take (send, in_group, recv).
ffi::Any all_gather(Args args) {
  const Tensor part = flat(args[0]);
  world().all_gather(part, whole_of("allgather", args[2], part));
  return {};
}

ffi::Any broadcast(Args args) {
  const Tensor received = flat(args[2]);
  if (world().rank() == 0) {
    const Tensor sent = flat(args[0]);
    if (sent.byte_count() != received.byte_count()) {
      throw Error(Reason::FunctionError, "broadcast_from_worker0 cannot put {} into {}",
                  describe(sent), describe(received));
    }
    world().wait();  // The copy would wait too, but not notice a failed collective.
    if (sent.data != received.data) served_context().device.copy(sent, received);
  }
  world().broadcast(received, 0);
  return {};
}

ffi::Any scatter(Args args) {
  const Tensor part = flat(args[2]);
  world().scatter(whole_on_root("scatter_from_worker0", args[0], part), part, 0);
  return {};
}

ffi::Any gather(Args args) {
  const Tensor part = flat(args[0]);
  world().gather(part, 0, whole_on_root("gather_to_worker0", args[2], part));
  return {};
}

// These two take (buffer, peer).
ffi::Any send(Args args) {
  world().send({flat(args[0]), args[1].cast<int>()});
  return {};
}

ffi::Any receive(Args args) {
  world().recv({flat(args[0]), args[1].cast<int>()});
  return {};
}

}  // namespace

void define_disco() {
  define("runtime.disco.allreduce", all_reduce);
  define("runtime.disco.allgather", all_gather);
  define("runtime.disco.broadcast_from_worker0", broadcast);
  define("runtime.disco.scatter_from_worker0", scatter);
  define("runtime.disco.gather_to_worker0", gather);
  define("runtime.disco.send_to_worker", send);
  define("runtime.disco.recv_from_worker", receive);
  define("runtime.disco.worker_id", [](Args) -> ffi::Any { return ffi::Shape{world().rank()}; });
  define("runtime.disco.worker_rank", [](Args) -> ffi::Any { return world().rank(); });
  define("runtime.disco.world_size", [](Args) -> ffi::Any { return world().size(); });
}

}  // namespace rankrun::worker::runtime
