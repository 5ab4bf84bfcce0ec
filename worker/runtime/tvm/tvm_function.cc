// The tvm plugin: calls a function of a TVM-FFI library, hand-written or from TVM's compiler.

#include <fmt/ranges.h>
#include <tvm/ffi/container/array.h>

#include <charconv>
#include <filesystem>
#include <map>
#include <utility>

#include "common/base/error.h"
#include "worker/runtime/runtime.h"
#include "worker/runtime/tvm/host.h"
#include "worker/runtime/tvm/library.h"
#include "worker/runtime/tvm/tar.h"

namespace rankrun::worker::runtime {
namespace {

std::string describe_all(const std::vector<Tensor>& tensors,
                         const std::vector<PlacedValue>& values) {
  std::vector<std::string> each;
  each.reserve(tensors.size());
  for (const Tensor& tensor : tensors) each.push_back(describe(tensor));
  for (const auto& [value, later] : values) each.emplace(each.end() - later, name_of(value.kind));
  return each.empty() ? "none" : fmt::to_string(fmt::join(each, ", "));
}

std::string on_one_line(std::string text) {
  for (size_t at = 0; (at = text.find("\n  ", at)) != std::string::npos;) text.replace(at, 3, " ");
  return text;
}

ffi::Any to_any(const PlainValue& value) {
  using enum PlainValue::Kind;
  if (value.kind == Int) return int64_t{std::stoll(value.text)};
  if (value.kind == Bool) return value.text == "true";
  if (value.kind != Float) return ffi::String(value.text);
  double number = 0;
  std::from_chars(value.text.data(), value.text.data() + value.text.size(), number);
  return number;
}

class TvmFunction final : public Function {
 public:
  TvmFunction(ffi::Function function, const Program& program, const RankContext& context)
      : function_(std::move(function)),
        name_(program.function),
        values_(program.values),
        context_(context) {}

  Results call(const std::vector<Tensor>& arguments) override {
    const std::vector<ffi::Any> all = convert(arguments);
    const ffi::Any returned = invoke({all.begin(), all.end()}, arguments);
    if (returned == nullptr) return {arguments};
    Results results;
    collect(returned, results.tensors);
    return results;
  }

  std::function<void()> bind(const std::vector<Tensor>& arguments) override {
    std::vector<ffi::Any> all = convert(arguments);
    std::vector<ffi::AnyView> views(all.begin(), all.end());
    return [this, arguments, owners = std::move(all), views = std::move(views)] {
      invoke(views, arguments);
    };
  }

 private:
  std::vector<ffi::Any> convert(const std::vector<Tensor>& arguments) const {
    std::vector<ffi::Any> all;
    all.reserve(arguments.size() + values_.size());
    for (const Tensor& argument : arguments) all.emplace_back(to_ffi(argument, context_.device));
    for (const auto& [value, later] : values_) all.insert(all.end() - later, to_any(value));
    return all;
  }

  ffi::Any invoke(const std::vector<ffi::AnyView>& views,
                  const std::vector<Tensor>& arguments) const {
    ffi::Any returned;
    try {
      function_.CallPacked(views.data(), static_cast<int32_t>(views.size()), &returned);
    } catch (const ffi::Error& error) {
      throw explain(error, arguments);
    } catch (...) {
      throw Error(Reason::FunctionError, "{} threw something that is no std::exception", name_);
    }
    return returned;
  }

  // Tuples within tuples are flattened.
  void collect(const ffi::Any& value, std::vector<Tensor>& results) const {
    if (const auto several = value.try_cast<ffi::Array<ffi::Any>>()) {
      for (const ffi::Any& item : *several) collect(item, results);
      return;
    }
    try {
      results.push_back(as_result(value));
    } catch (const Error& error) {
      throw error.within(fmt::format("result {} of {}", results.size(), name_));
    }
  }

  Error explain(const ffi::Error& error, const std::vector<Tensor>& arguments) const {
    if (const auto own = own_error(error)) return *own;
    const std::string kind = error.kind();
    const std::string message = on_one_line(error.message());
    // These two marks are those of the checks that TVM's compiler puts before a function's body.
    const bool is_kernel_check = message.contains(" when calling: `");
    if (is_kernel_check && message.contains(".device_type on argument")) {
      return {Reason::BadModule, "the job has device: {}, but {} is compiled for another: {}",
              name_of(context_.device.kind()), name_, message};
    }
    if (message.contains("CUDA_ERROR_NO_BINARY_FOR_GPU")) {
      return {Reason::BadModule, "the job runs on {}, but {} is compiled for another GPU: {}",
              context_.device.description(), name_, message};
    }
    if (kind == "TypeError" || is_kernel_check || message.contains(", loc=param[")) {
      return {Reason::BadModule, "{} does not take these arguments ({}): {}", name_,
              describe_all(arguments, values_), message};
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
  std::vector<PlacedValue> values_;
  RankContext context_;
};

}  // namespace

extern "C" Function* rankrun_load_function(const Program& program, const RankContext& context) {
  serve_modules(context);
  static std::map<std::string, std::string> libraries;  // Items may call many functions of one.
  std::string& library = libraries[program.path];
  // An item that is tried again has lost the scratch folder of its last try.
  if (!std::filesystem::exists(library)) {
    library = is_tar(program.path) ? link_tar(program.path, program.scratch) : program.path;
  }
  return new TvmFunction(load_library_function(library, program.function, context.device), program,
                         context);
}

}  // namespace rankrun::worker::runtime
