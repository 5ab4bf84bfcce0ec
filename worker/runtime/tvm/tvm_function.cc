// The tvm plugin: calls a function of a TVM-FFI library.

#include <utility>

#include <fmt/ranges.h>
#include <tvm/ffi/container/array.h>

#include "operator/base/error.h"
#include "worker/runtime/runtime.h"
#include "worker/runtime/tvm/host.h"
#include "worker/runtime/tvm/library.h"
#include "worker/runtime/tvm/tensors.h"

namespace rankrun {
namespace {

std::string describe_all(const std::vector<Tensor>& tensors) {
  std::vector<std::string> each;
  each.reserve(tensors.size());
  for (const Tensor& tensor : tensors) each.push_back(describe(tensor));
  return each.empty() ? "none" : fmt::to_string(fmt::join(each, ", "));
}

class TvmFunction final : public Function {
 public:
  TvmFunction(ffi::Function function, std::string name, const RankContext& context)
      : function_(std::move(function)), name_(std::move(name)), context_(context) {}

  Results call(const std::vector<Tensor>& arguments) override {
    const ffi::Any returned = invoke(arguments);
    if (returned == nullptr) return {arguments};
    const auto several = returned.try_cast<ffi::Array<ffi::Any>>();
    std::vector<Tensor> results;
    for (const ffi::Any& value : several.value_or(ffi::Array<ffi::Any>{returned})) {
      try {
        results.push_back(as_result(value));
      } catch (const Error& error) {
        throw error.within(fmt::format("result {} of {}", results.size(), name_));
      }
    }
    return {results};
  }

 private:
  ffi::Any invoke(const std::vector<Tensor>& arguments) const {
    std::vector<ffi::Tensor> tensors;
    tensors.reserve(arguments.size());
    for (const Tensor& argument : arguments) tensors.push_back(to_ffi(argument, context_.device));
    const std::vector<ffi::AnyView> views(tensors.begin(), tensors.end());
    ffi::Any returned;
    try {
      function_.CallPacked(views.data(), views.size(), &returned);
    } catch (const ffi::Error& error) {
      throw explain(error, arguments);
    } catch (...) {
      throw Error(Reason::FunctionError, "{} threw something that is no std::exception", name_);
    }
    return returned;
  }

  Error explain(const ffi::Error& error, const std::vector<Tensor>& arguments) const {
    const std::string kind = error.kind();
    if (kind.starts_with(kErrorKindPrefix)) {
      return {reason_named(kind.substr(kErrorKindPrefix.size())), "{}", error.message()};
    }
    if (kind == "TypeError") {
      return {Reason::BadModule, "{} does not take the shard's tensors ({}): {}", name_,
              describe_all(arguments), error.message()};
    }
    // TVM-FFI gives that kind to every C++ exception.
    return {Reason::FunctionError, "{} failed: {}{}", name_,
            kind == "InternalError" ? "" : kind + ": ", error.message()};
  }

  Tensor as_result(const ffi::Any& value) const {
    const auto tensor = value.as<ffi::Tensor>();
    if (!tensor || !tensor->defined()) {
      throw Error(Reason::FunctionError,
                  "found {}; return a tensor, an array or tuple of tensors, or nothing",
                  value.GetTypeKey());
    }
    // A strided result is read at once.
    if (!tensor->IsContiguous()) context_.world.wait();
    return from_ffi(*tensor, context_.device);
  }

  ffi::Function function_;
  std::string name_;
  RankContext context_;
};

}  // namespace

extern "C" Function* rankrun_load_function(const Program& program, const RankContext& context) {
  serve_modules(context);
  return new TvmFunction(load_library_function(program.path, program.function), program.function,
                         context);
}

}  // namespace rankrun
