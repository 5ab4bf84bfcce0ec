// What rankrun/_serve needs of the C++ rank for a client's calls.

#include <nanobind/stl/function.h>
#include <nanobind/stl/pair.h>

#include <algorithm>
#include <array>

#include "common/base/meters.h"
#include "worker/python/bindings.h"
#include "worker/rank/pod_cache.h"
#include "worker/rank/timing.h"

namespace rankrun::worker::python {
namespace {

using Timing = std::tuple<int, int, int, bool>;
using Values = std::vector<std::tuple<size_t, std::string, std::string>>;

auto time_calls(const std::function<void()>& call, const std::vector<Tensor>& tensors,
                const Timing& timing) {
  output::Samples samples =
      rank::time_call(call, tensors, std::make_from_tuple<Benchmark>(timing), current_context());
  return std::pair(samples.number, std::move(samples.seconds));
}

class NativeFunction {
 public:
  NativeFunction(const std::string& name, const std::string& path, const std::string& function,
                 const std::string& scratch, const Values& values) {
    using enum PlainValue::Kind;
    constexpr std::array kKinds{Int, Float, Bool, String};
    runtime::Program program{.path = path, .function = function, .scratch = scratch};
    for (const auto& [later, kind, text] : values) {
      const auto is_named = [&](PlainValue::Kind each) { return name_of(each) == kind; };
      program.values.push_back({{*std::ranges::find_if(kKinds, is_named), text}, later});
    }
    runtime::NativeRuntime runtime;
    runtime.preload(name, current_context().device.kind());
    function_ = runtime.load(program, current_context());
  }

  std::vector<Tensor> call(const std::vector<Tensor>& arguments) {
    std::vector<Tensor> results = function_->call(arguments).tensors;
    current_context().world.wait();
    return results;
  }

  auto time(const std::vector<Tensor>& arguments, const Timing& timing) {
    return time_calls(function_->bind(arguments), arguments, timing);
  }

 private:
  std::shared_ptr<runtime::Function> function_;
};

std::string fetch_module(const std::string& uri, const std::string& folder) try {
  return rank::PodCache(folder, 1).file({uri, "/"}, "module");
} catch (const Error& error) {
  throw Error(error.reason() == Reason::BadInput ? Reason::BadModule : error.reason(), "{}",
              error.what());
}

std::string runtime_of(const std::string& module, const std::string& wanted) {
  const auto* found = wanted.empty() ? runtime_for(module)
                                     : std::ranges::find(kRuntimes, wanted, &RuntimeInfo::name);
  if (found != nullptr && found != kRuntimes.end()) return std::string(found->name);
  throw Error(Reason::BadModule, "{}; give rankrun.module one of those of a job as `runtime`",
              wanted.empty() ? "its name tells no runtime" : "there is no runtime " + wanted);
}

// Between calls the rank has returned, for the coordinator's judging of collectives.
void set_calling(bool is_calling) {
  meters().enter(is_calling ? Stage::Call : Stage::Idle);
  current_context().world.ledger().set_returned(!is_calling);
}

}  // namespace

void define_calls(nb::module_& module) {
  using Text = const std::string&;
  nb::class_<NativeFunction>(module, "Function")
      .def(nb::init<Text, Text, Text, Text, const Values&>())
      .def("call", &NativeFunction::call, Unlocked())
      .def("time", &NativeFunction::time, Unlocked());
  module.def("time", time_calls, Unlocked());
  module.def("fetch_module", fetch_module, Unlocked());
  module.def("runtime_of", runtime_of);
  module.def("set_calling", set_calling);
}

}  // namespace rankrun::worker::python
