// The Runtime that hands over to rankrun/_host.py, and the extension's entry point.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <unistd.h>

#include <tuple>

#include "common/base/error.h"
#include "common/base/meters.h"
#include "worker/protocol/messages.h"
#include "worker/python/bindings.h"
#include "worker/zygote/zygote.h"

namespace rankrun::worker::python {
namespace {

// Holds a Python object for code without the GIL.
std::shared_ptr<nb::object> share(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

nb::module_ host() { return nb::module_::import_("rankrun._host"); }

// Does `work` with the GIL. An exception that has no reason of its own gets `otherwise`.
template <typename Work>
auto in_python(Reason otherwise, const Work& work) {
  const nb::gil_scoped_acquire gil;
  try {
    return work();
  } catch (const nb::python_error& raised) {
    const auto [name, message, exit_code] =
        nb::cast<std::tuple<std::string, std::string, std::optional<int>>>(
            host().attr("explain")(raised.value(), std::string(name_of(otherwise))));
    const Reason reason = reason_named(name);
    if (exit_code) throw Failed{{.reason = reason, .message = message, .exit_code = exit_code}};
    throw Error(reason, "{}", message);
  }
}

class PythonFunction final : public runtime::Function {
 public:
  PythonFunction(nb::object function, bool is_users_code)
      : function_(share(std::move(function))), is_users_code_(is_users_code) {}

  runtime::Results call(const std::vector<Tensor>& arguments) override {
    return in_python(Reason::FunctionError, [&] {
      auto [tensors, is_file] = nb::cast<std::pair<std::vector<Tensor>, bool>>(
          host().attr("call")(*function_, arguments));
      return runtime::Results{std::move(tensors), is_file};
    });
  }

  std::function<void()> bind(const std::vector<Tensor>& arguments) override {
    const auto bound = in_python(Reason::FunctionError,
                                 [&] { return share(host().attr("bind")(*function_, arguments)); });
    return [bound] { in_python(Reason::FunctionError, [&] { (*bound)(); }); };
  }

  void finish() override {
    in_python(Reason::FunctionError, [&] { function_->attr("finish")(); });
    if (!is_users_code_) return;
    // The module's objects go with the function. Results keep their memory, and are never freed.
    function_.reset();
    nb::set_leak_warnings(false);
    PyGILState_Ensure();
    Py_FinalizeEx();
  }

 private:
  std::shared_ptr<nb::object> function_;
  bool is_users_code_;
};

class PythonRuntime final : public runtime::Runtime {
 public:
  void preload(const std::string& name, DeviceKind device) override {
    name_ = name;
    in_python(Reason::MissingRuntime,
              [&] { host().attr("preload")(name_, std::string(name_of(device))); });
  }

  pid_t fork() override {
    const nb::gil_scoped_acquire gil;
    PyOS_BeforeFork();
    const pid_t pid = ::fork();
    const int code = errno;
    pid == 0 ? PyOS_AfterFork_Child() : PyOS_AfterFork_Parent();
    errno = code;
    return pid;
  }

  std::unique_ptr<runtime::Function> load(const runtime::Program& program,
                                          const runtime::RankContext& context) override {
    set_context(context);
    std::vector<std::tuple<size_t, std::string, std::string>> values;
    values.reserve(program.values.size());
    for (const auto& [value, later] : program.values) {
      values.emplace_back(later, name_of(value.kind), value.text);
    }
    return in_python(Reason::BadModule, [&] {
      return std::make_unique<PythonFunction>(
          host().attr("load")(name_, program.path, program.function, program.output,
                              program.scratch, program.driver, program.parameters, values),
          runtime_named(name_).is_source);
    });
  }

  void serve(const Fd& client, const std::string& scratch,
             const runtime::RankContext& context) override {
    set_context(context);
    in_python(Reason::SystemError, [&] { host().attr("serve")(client.get(), scratch); });
  }

 private:
  std::string name_;
};

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("rankrun._errors").attr("Error");
    PyErr_SetObject(type.ptr(), type(std::string(name_of(error.reason())), error.what()).ptr());
  }
}

int serve() {
  PythonRuntime runtime;
  return zygote::run_zygote(runtime);
}

}  // namespace

}  // namespace rankrun::worker::python

NB_MODULE(_native, module) {
  using namespace rankrun::worker::python;
  nb::register_exception_translator(translate);
  define_arrays(module);
  define_calls(module);
  define_context(module);
  module.def("run_zygote", serve, Unlocked());
}
