#include "worker/runtime/runtime.h"

#include <unistd.h>

#include <csignal>

#include "operator/base/plugin.h"

namespace rankrun {
namespace {

using Load = Function*(const Program&, const RankContext&);

Load* tvm_plugin() {
  // libtvm_ffi's handler allocates, so a crash inside malloc would hang instead of ending the rank.
  struct sigaction before{};
  ::sigaction(SIGSEGV, nullptr, &before);
  Load* load = plugin_function<Load>("tvm", "rankrun_load_function", Reason::MissingRuntime);
  ::sigaction(SIGSEGV, &before, nullptr);
  return load;
}

}  // namespace

void NativeRuntime::preload(const Spec& /*spec*/) { tvm_plugin(); }

pid_t NativeRuntime::fork() { return ::fork(); }

std::unique_ptr<Function> NativeRuntime::load(const Program& program, const RankContext& context) {
  return std::unique_ptr<Function>(tvm_plugin()(program, context));
}

}  // namespace rankrun
