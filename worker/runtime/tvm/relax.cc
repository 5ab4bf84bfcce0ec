#include "worker/runtime/tvm/library.h"

#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>
#include <tvm/ffi/container/array.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "worker/runtime/tvm/host.h"

namespace rankrun::worker::runtime {
namespace {

ffi::Function method(const ffi::Module& module, const std::string& name) {
  return module->GetFunction(name).value();
}

// The executable's listing has a heading for each function: "@main:" for bytecode, "@main
// num_inputs=1 vm_tir_func;" for machine code, and "@name packed_func;" for one that it imports.
std::vector<std::string> headings(const ffi::Module& executable, bool imported) {
  const auto text = method(executable, "as_text")().cast<std::string>();
  std::vector<std::string> names;
  for (const auto part : text | std::views::split('\n')) {
    const std::string_view line(part);
    if (!line.starts_with('@') || line.ends_with(" packed_func;") != imported) continue;
    names.emplace_back(line.substr(1, line.find_first_of(": ") - 1));
  }
  std::ranges::sort(names);
  return names;
}

void check_imports(const ffi::Module& executable) {
  std::vector<std::string> missing = headings(executable, /*imported=*/true);
  std::erase_if(missing, [&](const std::string& name) {
    return executable->GetFunction(name, /*query_imports=*/true) || ffi::Function::GetGlobal(name);
  });
  if (missing.empty()) return;
  throw Error(Reason::BadModule,
              "it calls {}, which neither it nor the worker's TVM {} defines; compile it with "
              "that TVM, and without external libraries or functions registered in Python",
              fmt::join(missing, ", "), RANKRUN_TVM_VERSION);
}

ffi::Module start_machine(const ffi::Module& executable, const Device& device) {
  constexpr int kPooled = 2;  // Of TVM's AllocatorType.
  auto machine = method(executable, "vm_load_executable")().cast<ffi::Module>();
  // The first device computes, and the last, always the CPU, holds shapes.
  const DLDevice own = dlpack_device(device);
  method(machine, "vm_initialization")(static_cast<int>(own.device_type), own.device_id, kPooled,
                                       static_cast<int>(kDLCPU), 0, kPooled);
  return machine;
}

std::vector<std::string> parameters_of(const ffi::Module& machine, const std::string& name) {
  std::vector<std::string> names(method(machine, "get_function_arity")(name).cast<int>());
  for (size_t index = 0; index < names.size(); ++index) {
    names[index] = method(machine, "get_function_param_name")(name, index).cast<std::string>();
  }
  return names;
}

}  // namespace

std::vector<std::string> relax_functions(const ffi::Module& module) {
  if (std::string_view(module->kind()) != "relax.VMExecutable") return {};
  return headings(module, /*imported=*/false);
}

ffi::Function start_relax(const ffi::Module& executable, const std::string& name,
                          const Device& device) {
  check_imports(executable);
  const ffi::Module machine = start_machine(executable, device);
  return ffi::Function::FromPacked([machine, function = method(machine, name),
                                    parameters = parameters_of(machine, name)](ffi::PackedArgs args,
                                                                               ffi::Any* result) {
    if (args.size() != std::ssize(parameters)) {
      throw ffi::Error(
          "TypeError",
          fmt::format("expected {} ({}) but got {}", counted(std::ssize(parameters), "argument"),
                      fmt::join(parameters, ", "), args.size()),
          "");
    }
    function.CallPacked(args, result);
    const auto* tuple = result->as<ffi::ArrayObj>();
    if (tuple != nullptr && tuple->empty()) *result = nullptr;
  });
}

}  // namespace rankrun::worker::runtime
