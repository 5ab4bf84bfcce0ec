// The nvrtc plugin: compiles the CUDA source in a module that TVM built on a machine with no GPU.

#include <nvrtc.h>

#include <cstdlib>
#include <iterator>
#include <memory>
#include <sstream>
#include <vector>

#include "common/base/plugin.h"
#include "common/base/text.h"

namespace rankrun::worker::runtime {
namespace {

// What generated code takes from the host's headers, which NVRTC does not read. The tensor map has
// the layout that cuda.h gives it.
constexpr std::string_view kPreamble = R"(
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#ifndef INFINITY
#define INFINITY (cuda::std::numeric_limits<float>::infinity())
#endif
typedef struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; } CUtensorMap;
#line 1
)";

void check(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return;
  throw Error(Reason::BadModule, "NVRTC failed: {}", nvrtcGetErrorString(result));
}

// From 9.0 on, "a" adds the instructions that only this very GPU has.
std::string architecture(std::string capability) {
  const bool has_own_instructions = std::stoi(capability) >= 9;
  std::erase(capability, '.');
  return fmt::format("sm_{}{}", capability, has_own_instructions ? "a" : "");
}

// Those that TVM itself gives NVRTC, so that results do not depend on where a module was compiled.
std::vector<std::string> options_for(const std::string& capability) {
  const std::string headers = library_folder() + "/cuda-include";
  std::vector<std::string> options = {"--gpu-architecture=" + architecture(capability),
                                      "--include-path=" + headers,
                                      "--include-path=" + headers + "/cccl",
                                      "--device-as-default-execution-space",
                                      "--device-int128",
                                      "--use_fast_math"};
  // The headers of 8-bit and smaller floats use these without including their definitions.
  for (const char* name :
       {"DEPRECATION_BEGIN", "DEPRECATION_END", "HOST_DEPRECATION_BEGIN", "HOST_DEPRECATION_END"}) {
    options.push_back(fmt::format("-D__NV_SILENCE_{}=", name));
  }
  if (const char* extra = std::getenv("TVM_CUDA_NVRTC_EXTRA_OPTS")) {
    std::istringstream words(extra);
    options.insert(options.end(), std::istream_iterator<std::string>(words), {});
  }
  return options;
}

std::string log_of(nvrtcProgram program) {
  size_t size = 0;
  check(nvrtcGetProgramLogSize(program, &size));
  std::string log(size, '\0');
  check(nvrtcGetProgramLog(program, log.data()));
  return log.substr(0, log.find('\0'));
}

}  // namespace

extern "C" void rankrun_compile_cuda(const std::string& source, const std::string& capability,
                                     std::string* cubin) {
  nvrtcProgram program = nullptr;
  const std::string text = std::string(kPreamble) + source;
  check(nvrtcCreateProgram(&program, text.c_str(), "tvm_kernels.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                            nvrtcDestroyProgram);

  const std::vector<std::string> options = options_for(capability);
  const nvrtcResult result =
      nvrtcCompileProgram(program, static_cast<int>(options.size()), c_strings(options).data());
  if (result == NVRTC_ERROR_COMPILATION || result == NVRTC_ERROR_INVALID_OPTION) {
    throw Error(Reason::BadModule, "cannot compile its CUDA source for this GPU ({}): {}",
                architecture(capability), printable(log_of(program), 1500));
  }
  check(result);

  size_t size = 0;
  check(nvrtcGetCUBINSize(program, &size));
  cubin->resize(size);
  check(nvrtcGetCUBIN(program, cubin->data()));
}

}  // namespace rankrun::worker::runtime
