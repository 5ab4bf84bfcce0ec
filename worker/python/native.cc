// The Runtime that hands over to rankrun/_host.py, and the extension's entry point.

#include <unistd.h>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "operator/base/error.h"
#include "worker/python/bindings.h"
#include "worker/rank/template.h"
#include "worker/rank/work.h"

namespace rankrun {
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
    if (exit_code)
      throw WorkFailure{{.reason = reason, .message = message, .exit_code = exit_code}};
    throw Error(reason, "{}", message);
  }
}

class PythonFunction final : public Function {
 public:
  explicit PythonFunction(nb::object function) : function_(share(std::move(function))) {}

  Results call(const std::vector<Tensor>& arguments) override {
    return in_python(Reason::FunctionError, [&] {
      auto [tensors, is_file] = nb::cast<std::pair<std::vector<Tensor>, bool>>(
          host().attr("call")(*function_, arguments));
      return Results{std::move(tensors), is_file};
    });
  }

  std::function<void()> bind(const std::vector<Tensor>& arguments) override {
    const auto bound = in_python(Reason::FunctionError,
                                 [&] { return share(host().attr("bind")(*function_, arguments)); });
    return [bound] { in_python(Reason::FunctionError, [&] { (*bound)(); }); };
  }

  void finish() override {
    in_python(Reason::FunctionError, [&] { function_->attr("finish")(); });
  }

 private:
  std::shared_ptr<nb::object> function_;
};

class PythonRuntime final : public Runtime {
 public:
  void preload(const Spec& spec) override {
    name_ = name_of(spec.runtime);
    in_python(Reason::MissingRuntime,
              [&] { host().attr("preload")(name_, std::string(name_of(spec.device))); });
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

  std::unique_ptr<Function> load(const Program& program, const RankContext& context) override {
    set_context(context);
    std::vector<std::tuple<size_t, std::string, std::string>> values;
    values.reserve(program.values.size());
    for (const auto& [value, later] : program.values) {
      values.emplace_back(later, name_of(value.kind), value.text);
    }
    return in_python(Reason::BadModule, [&] {
      return std::make_unique<PythonFunction>(
          host().attr("load")(name_, program.path, program.function, program.output,
                              program.scratch, program.driver, program.parameters, values));
    });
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
  return run_template(runtime);
}

}  // namespace

}  // namespace rankrun

NB_MODULE(_native, module) {
  using namespace rankrun;
  nb::register_exception_translator(translate);
  define_arrays(module);
  define_context(module);
  module.def("run_template", serve, Unlocked());
}
