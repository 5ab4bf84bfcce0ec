#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/api/spec.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "data/tensor/mesh.h"
#include "worker/collective/communicator.h"
#include "worker/device/device.h"
#include "worker/protocol/placement.h"

namespace rankrun::worker::runtime {

// What a module can reach. It outlives the function.
struct RankContext {
  Placement placement;
  Device& device;
  collective::Communicator& world;
  int pmi_fd = -1;  // On CUDA, where rankrun starts no MPI, a module's own MPICH can use it.
  Mesh mesh;

  // The communicator of a mesh axis. The first call for an axis is collective among its members.
  collective::Communicator& along(std::string_view axis) const {
    return world.subgroup(ranks_along(mesh, axis, placement.rank));
  }
};

// An argument that is no tensor. Inserting each in turn before its later tensors gives them all.
struct PlacedValue {
  PlainValue value;
  size_t later_tensors = 0;

  bool operator==(const PlacedValue&) const = default;
};

// What to load. Paths are of local files.
struct Program {
  std::string path;      // It has the module's own file name.
  std::string function;  // Empty to have a module of source code only imported.
  std::string output;    // For messages, and with the output's ending; empty if there is none.
  std::string scratch;   // A folder for this rank alone.
  std::string driver;    // As in RuntimeOptions, with the next.
  std::vector<std::pair<std::string, std::string>> parameters;  // Scope and path.
  std::vector<PlacedValue> values;                              // Every call passes them.

  bool operator==(const Program&) const = default;
};

struct Results {
  std::vector<Tensor> tensors;
  bool is_file =
      false;  // The one uint8 tensor holds the output's bytes, to be written as they are.
};

// A module's function, loaded and ready to call.
class Function {
 public:
  virtual ~Function() = default;

  // Arguments are on the rank's device. Results may still be being computed on its stream. Throws
  // BadModule if the arguments do not fit, and FunctionError if the function fails; an Error from
  // one of rankrun's collectives keeps its reason.
  virtual Results call(const std::vector<Tensor>& arguments) = 0;

  // For timing: the same call, with as little as possible left to convert each time. When it
  // returns, its work is done or is on the rank's stream.
  virtual std::function<void()> bind(const std::vector<Tensor>& arguments) {
    return [this, arguments] { call(arguments); };
  }

  // Ends an orderly run, once every rank's output is staged. Collectives still work.
  virtual void finish() {}
};

// One kind of module, in the process that forks the ranks.
class Runtime {
 public:
  virtual ~Runtime() = default;

  // Loads the named runtime's libraries but no user code, and leaves the process able to fork.
  virtual void preload(const std::string& name, DeviceKind device) = 0;

  // As fork(2).
  virtual pid_t fork() = 0;

  // Throws BadModule or MissingRuntime; the caller adds the module's URI. With items, a rank may
  // load many programs, one after another.
  virtual std::unique_ptr<Function> load(const Program& program, const RankContext& context) = 0;

  // Serves the calls of the client at the other end of the socket, until the rank is killed.
  virtual void serve(const Fd& /*client*/, const std::string& /*scratch*/,
                     const RankContext& /*context*/) {
    throw Error(Reason::SystemError, "only a Python can serve a client");
  }
};

// A runtime that needs no interpreter: a plugin that exports rankrun_load_function.
class NativeRuntime final : public Runtime {
 public:
  void preload(const std::string& name, DeviceKind device) override;
  pid_t fork() override;
  std::unique_ptr<Function> load(const Program& program, const RankContext& context) override;

 private:
  std::string name_;
};

}  // namespace rankrun::worker::runtime
