#include <dlfcn.h>
#include <tvm/ffi/extra/module.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "common/base/plugin.h"
#include "common/base/text.h"
#include "worker/runtime/tvm/host.h"
#include "worker/runtime/tvm/library.h"
#include "worker/runtime/tvm/nvrtc.h"

namespace rankrun::worker::runtime {
namespace {

// VM_VERSION in TVM's runtime/vm/executable.h.
constexpr std::string_view kRelaxFormat = "0.14";

// TVM 0.22 changed how functions are named and called.
constexpr auto kMarksOfOldTvm =
    std::to_array<std::string_view>({"__tvm_main__", "__tvm_module_ctx", "__tvm_dev_mblob",
                                     "__tvm_ffi_library_ctx", "__tvm_ffi_library_bin"});

// Pointers that the runtime fills in, and serialised modules, which only it can read.
constexpr auto kExportsForRuntime =
    std::to_array<std::string_view>({"__TVMBackend", "__TVMFFI", "__tvm_ffi__library_bin"});
constexpr auto kImportsOfRuntime =
    std::to_array<std::string_view>({"TVMBackend", "_ZN3tvm7runtime"});

bool any_starts_with(const std::vector<std::string>& names,
                     std::span<const std::string_view> prefixes) {
  return std::ranges::find_first_of(names, prefixes, [](const auto& name, auto prefix) {
           return name.starts_with(prefix);
         }) != names.end();
}

// TVM's serialisation: a 64-bit count before each list and string.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  uint64_t number() {
    uint64_t value = 0;
    std::memcpy(&value, take(1, sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view list(size_t item_bytes = 1) { return take(number(), item_bytes); }

 private:
  std::string_view take(uint64_t count, size_t item_bytes) {
    if (count > rest_.size() / item_bytes) {
      throw Error(Reason::BadModule,
                  "the modules within the library are damaged, or not in the format of TVM {}",
                  RANKRUN_TVM_VERSION);
    }
    const std::string_view taken = rest_.substr(0, count * item_bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

void load_from_lib(const char* name, std::string_view what) {
  // A client's rank may have the one of its Python's TVM, and a process can have only one.
  if (::dlopen(name, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD) != nullptr) return;
  const std::string path = fmt::format("{}/{}", library_folder(), name);
  if (::dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL) != nullptr) return;
  throw Error(Reason::MissingRuntime,
              "it needs {} of TVM {}, which does not load: {}; rankrun's images have it, and in a "
              "checkout `./dev build tvm_runtime` installs it",
              what, RANKRUN_TVM_VERSION, ::dlerror());
}

ffi::Any compile_for_this_gpu(ffi::PackedArgs args) {
  constexpr int kComputeVersion = 4;  // Of TVM's DeviceAttrKind.
  const auto attribute = ffi::Function::GetGlobalRequired("runtime.GetDeviceAttr");
  const ffi::Any capability =
      attribute(static_cast<int>(kDLCUDA), served_context().device.ordinal(), kComputeVersion);
  return ffi::Bytes(compile_cuda(args[0].cast<std::string>(), capability.cast<std::string>()));
}

void check_relax_format(Reader executable) {
  executable.number();  // The magic number, which TVM checks.
  if (const std::string_view format = executable.list(); format != kRelaxFormat) {
    throw Error(Reason::BadModule,
                "its Relax bytecode has the version {}, but the worker's TVM {} reads version {}; "
                "compile it with that TVM",
                printable(format, 40), RANKRUN_TVM_VERSION, kRelaxFormat);
  }
}

void check_kind(std::string_view kind, const Device& device) {
  if (kind == "cuda" && device.kind() != DeviceKind::Cuda) {
    throw Error(Reason::BadModule,
                "it is compiled for cuda, but the job has device: cpu; set device: cuda, or "
                "compile it for the target llvm");
  }
  if (!ffi::Function::GetGlobal(fmt::format("ffi.Module.load_from_bytes.{}", kind))) {
    throw Error(Reason::BadModule,
                "it holds code for {}, but the job has device: {}, and the worker's TVM {} runs "
                "only the targets llvm, c and cuda",
                printable(kind, 80), name_of(device.kind()), RANKRUN_TVM_VERSION);
  }
}

}  // namespace

void load_runtime_for(const Symbols& symbols, const Device& device) {
  const auto mark = std::ranges::find_first_of(symbols.exported, kMarksOfOldTvm);
  if (mark != symbols.exported.end()) {
    throw Error(Reason::BadModule,
                "it is from TVM 0.21 or older (it defines {0}), but the worker has TVM {1}; "
                "compile it with TVM {1}",
                *mark, RANKRUN_TVM_VERSION);
  }
  if (any_starts_with(symbols.exported, kExportsForRuntime) ||
      any_starts_with(symbols.imported, kImportsOfRuntime)) {
    load_from_lib("libtvm_runtime.so", "the runtime");
    // Sorting is here, and so are Disco's own collectives, which ours then replace.
    load_from_lib("libtvm_runtime_extra.so", "the runtime");
    define_disco();
    if (device.kind() == DeviceKind::Cuda) {
      load_from_lib("libtvm_runtime_cuda.so", "the CUDA runtime");
      define("tvm_callback_cuda_compile", compile_for_this_gpu);
    }
  }
}

void check_embedded_modules(void* library, const Device& device) {
  const auto* start = static_cast<const char*>(::dlsym(library, ffi::symbol::tvm_ffi_library_bin));
  if (start == nullptr) return;
  const uint64_t size = Reader({start, sizeof size}).number();
  // The tree of imports, as each module's offset into a list of children; then the modules.
  Reader reader({start + sizeof size, size});
  const size_t offsets = reader.list(sizeof(uint64_t)).size() / sizeof(uint64_t);
  reader.list(sizeof(uint64_t));
  for (size_t count = 1; count < offsets; ++count) {
    const std::string_view kind = reader.list();
    if (kind == "_lib") continue;  // The library itself.
    check_kind(kind, device);
    const Reader module(reader.list());
    if (kind == "relax.VMExecutable") check_relax_format(module);
  }
}

}  // namespace rankrun::worker::runtime
