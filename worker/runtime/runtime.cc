#include "worker/runtime/runtime.h"

#include <unistd.h>

#include <csignal>

#include "common/base/plugin.h"

namespace rankrun::worker::runtime {
namespace {

using Load = Function*(const Program&, const RankContext&);

Load* plugin_of(const std::string& runtime) {
  // libtvm_ffi's handler allocates, so a crash inside malloc would hang instead of ending the rank.
  struct sigaction before{};
  ::sigaction(SIGSEGV, nullptr, &before);
  Load* load = plugin_function<Load>(runtime, "rankrun_load_function", Reason::MissingRuntime);
  ::sigaction(SIGSEGV, &before, nullptr);
  return load;
}

}  // namespace

void NativeRuntime::preload(const std::string& name, DeviceKind /*device*/) {
  name_ = name;
  plugin_of(name_);
}

pid_t NativeRuntime::fork() { return ::fork(); }

std::unique_ptr<Function> NativeRuntime::load(const Program& program, const RankContext& context) {
  return std::unique_ptr<Function>(plugin_of(name_)(program, context));
}

}  // namespace rankrun::worker::runtime
