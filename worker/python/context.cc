// The rank's place, device and collectives, for Python.

#include <unistd.h>

#include <cstdlib>
#include <optional>

#include "common/base/error.h"
#include "worker/collective/connect.h"
#include "worker/python/bindings.h"

namespace rankrun::worker::python {
namespace {

using Parcel = std::tuple<Tensor, int, int>;

std::optional<runtime::RankContext> current;

collective::Transfer transfer(const Parcel& parcel) {
  return std::make_from_tuple<collective::Transfer>(parcel);
}

// A framework reuses an argument's memory, and reads a result, on streams that know nothing of the
// rank's. So an operation ends here.
Tensor complete(collective::Communicator& group, Tensor result) {
  group.wait();
  return result;
}

// MPICH needs only the store's barrier.
class WorldBarrier final : public Store {
 public:
  void barrier() override { current_context().world.barrier(); }
  void put(const std::string& key, const std::string& /*value*/) override { get(key); }
  std::string get(const std::string& key) override {
    throw Error(Reason::SystemError, "a function cannot reach the key {}", key);
  }
};

// On CUDA, starts MPICH as it is started for ranks on the CPU. All ranks call it.
void start_mpi(const runtime::RankContext& context) {
  if (context.device.kind() == DeviceKind::Cpu) return;
  static WorldBarrier store;
  collective::preload_transport(DeviceKind::Cpu, context.placement);
  static const auto cpu = bind_device(DeviceKind::Cpu, 0);
  static const auto world = collective::connect(*cpu, {context.placement, store, context.pmi_fd});
}

void define_communicator(nb::module_& module) {
  using Self = collective::Communicator&;
  using In = const Tensor&;
  nb::class_<collective::Communicator> type(module, "Communicator");
  const auto define = [&](const char* name, auto function) {
    type.def(name, function, Unlocked());
  };
  type.def_prop_ro("rank", &collective::Communicator::rank);
  type.def_prop_ro("size", &collective::Communicator::size);
  type.def("subgroup", &collective::Communicator::subgroup, nb::rv_policy::reference, Unlocked());
  define("barrier", &collective::Communicator::barrier);
  define("wait", &collective::Communicator::wait);
  define("all_reduce", [](Self self, In in, int op) {
    return complete(self, self.all_reduce(in, static_cast<collective::ReduceOp>(op)));
  });
  define("reduce_scatter", [](Self self, In in, int op) {
    return complete(self, self.reduce_scatter(in, static_cast<collective::ReduceOp>(op)));
  });
  define("all_gather", [](Self self, In in) { return complete(self, self.all_gather(in)); });
  define("all_to_all", [](Self self, In in) { return complete(self, self.all_to_all(in)); });
  define("broadcast", [](Self self, In tensor, int root) {
    self.broadcast(tensor, root);
    self.wait();
  });
  define("send", [](Self self, const Parcel& outgoing) {
    self.send(transfer(outgoing));
    self.wait();
  });
  define("recv", [](Self self, const Parcel& incoming) {
    self.recv(transfer(incoming));
    self.wait();
  });
  define("send_recv", [](Self self, const Parcel& outgoing, const Parcel& incoming) {
    self.send_recv(transfer(outgoing), transfer(incoming));
    self.wait();
  });
}

nb::list environment() {
  nb::list entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.append(nb::bytes(*entry));
  return entries;
}

}  // namespace

const runtime::RankContext& current_context() {
  if (current) return *current;
  throw Error(Reason::FunctionError,
              "this works only in the rank's own process, in a job with a module; a command has "
              "torch.distributed and mpi4py");
}

void set_context(const runtime::RankContext& context) { current.emplace(context); }

void define_context(nb::module_& module) {
  define_communicator(module);
  using Self = const runtime::RankContext&;
  nb::class_<runtime::RankContext>(module, "Context")
      .def_prop_ro("rank", [](Self self) { return self.placement.rank; })
      .def_prop_ro("world_size", [](Self self) { return self.placement.world_size; })
      .def_prop_ro("device", [](Self self) { return std::string(name_of(self.device.kind())); })
      .def_prop_ro("ordinal", [](Self self) { return self.device.ordinal(); })
      .def_prop_ro("stream",
                   [](Self self) { return reinterpret_cast<uintptr_t>(self.device.stream()); })
      .def_prop_ro(
          "world", [](Self self) { return &self.world; }, nb::rv_policy::reference)
      .def(
          "along", [](Self self, const std::string& axis) { return &self.along(axis); },
          nb::rv_policy::reference, Unlocked())
      .def("start_mpi", start_mpi, Unlocked());
  module.def("context", current_context, nb::rv_policy::reference);
  module.def("environment", environment);
  module.def("variable", [](const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? nb::none() : nb::object(nb::bytes(value));
  });
}

}  // namespace rankrun::worker::python
