#pragma once

#include <string>

#include "common/base/plugin.h"

namespace rankrun::worker::runtime {

// A cubin of the CUDA source that TVM generated, for GPUs of one compute capability, such as "9.0".
// It needs no GPU. Throws BadModule or MissingRuntime.
inline std::string compile_cuda(const std::string& source, const std::string& capability) {
  using Compile =
      void(const std::string& source, const std::string& capability, std::string* cubin);
  std::string cubin;
  plugin_function<Compile>("nvrtc", "rankrun_compile_cuda", Reason::MissingRuntime)(
      source, capability, &cubin);
  return cubin;
}

}  // namespace rankrun::worker::runtime
