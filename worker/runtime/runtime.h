#pragma once

#include <memory>
#include <string>
#include <vector>

#include "operator/api/spec.h"
#include "worker/collective/communicator.h"
#include "worker/device/device.h"
#include "worker/rendezvous/placement.h"
#include "worker/tensor/tensor.h"

namespace rankrun {

// What a module can reach. It outlives the function.
struct RankContext {
  Placement placement;
  Device& device;
  Communicator& world;
};

// A module's function, loaded and ready to call.
class Function {
 public:
  virtual ~Function() = default;

  // Arguments are on the rank's device. Results may still be being computed on its stream. Throws
  // BadModule if the arguments do not fit, and FunctionError if the function fails; an Error from
  // one of rankrun's collectives keeps its reason.
  virtual std::vector<Tensor> call(const std::vector<Tensor>& arguments) = 0;
};

// Loads the runtime's libraries but no user code, and starts no thread, so that the process can
// still fork.
void preload_runtime(RuntimeKind runtime, DeviceKind device);

// Loads `function` from the local file `path`, which has the module's own extension. Throws
// BadModule; the caller adds the module's URI.
std::unique_ptr<Function> load_function(RuntimeKind runtime, const std::string& path,
                                        const std::string& function, const RankContext& context);

}  // namespace rankrun
