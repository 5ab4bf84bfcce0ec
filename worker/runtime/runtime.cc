#include "worker/runtime/runtime.h"

#include <csignal>

#include "operator/base/plugin.h"

namespace rankrun {
namespace {

using Load = Function*(const std::string& path, const std::string& function, const RankContext&);

// Each runtime is the plugin of its name.
Load* runtime_plugin(RuntimeKind runtime) {
  // libtvm_ffi's handler allocates, so a crash inside malloc would hang instead of ending the rank.
  struct sigaction before{};
  ::sigaction(SIGSEGV, nullptr, &before);
  Load* load = plugin_function<Load>(name_of(runtime), "rankrun_load_function", Reason::BadModule);
  ::sigaction(SIGSEGV, &before, nullptr);
  return load;
}

}  // namespace

void preload_runtime(RuntimeKind runtime, DeviceKind /*device*/) { runtime_plugin(runtime); }

std::unique_ptr<Function> load_function(RuntimeKind runtime, const std::string& path,
                                        const std::string& function, const RankContext& context) {
  return std::unique_ptr<Function>(runtime_plugin(runtime)(path, function, context));
}

}  // namespace rankrun
