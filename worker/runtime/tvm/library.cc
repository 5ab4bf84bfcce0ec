#include "worker/runtime/tvm/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <vector>

#include <fmt/ranges.h>
#include <tvm/ffi/extra/module.h>

#include "operator/base/error.h"
#include "operator/base/fd.h"
#include "operator/base/text.h"
#include "worker/runtime/shared_library.h"

namespace rankrun {
namespace {

namespace ffi = tvm::ffi;

std::vector<std::string> function_names(const std::string& path) {
  constexpr std::string_view kPrefix = ffi::symbol::tvm_ffi_symbol_prefix;
  std::vector<std::string> names;
  for (const auto& symbol :
       exported_symbols(read_file(path, std::numeric_limits<int64_t>::max()))) {
    // One more underscore marks TVM-FFI's own symbols.
    if (symbol.starts_with(kPrefix) && symbol[kPrefix.size()] != '_') {
      names.push_back(symbol.substr(kPrefix.size()));
    }
  }
  std::ranges::sort(names);
  return names;
}

Error no_such_function(const std::string& name, const std::vector<std::string>& names) {
  if (names.empty()) {
    return {Reason::BadModule,
            "no function \"{}\": the library exports no TVM-FFI function; export it with "
            "TVM_FFI_DLL_EXPORT_TYPED_FUNC",
            name};
  }
  const auto meant = closest(name, names);
  return {Reason::BadModule, "no function \"{}\"{}; the module has: {}", name,
          meant ? fmt::format(" (did you mean \"{}\"?)", *meant) : "", fmt::join(names, ", ")};
}

// TVM-FFI binds lazily, which would end the rank at the first call of a symbol that is missing.
void load_for_good(const std::string& path) {
  // A library that a compiler wrote expects TVM-FFI's symbols without linking to it.
  ::dlopen("libtvm_ffi.so", RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  if (::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr) return;
  std::string_view cause = ::dlerror();
  if (cause.starts_with(path + ": ")) cause.remove_prefix(path.size() + 2);
  throw Error(Reason::BadModule, "cannot load the library: {}", cause);
}

}  // namespace

ffi::Function load_library_function(const std::string& path, const std::string& name) {
  const std::string file = std::filesystem::absolute(path);
  const std::vector<std::string> names = function_names(file);
  load_for_good(file);
  try {
    // Module::LoadFromFile would insist on the extension.
    const auto load = ffi::Function::GetGlobalRequired("ffi.Module.load_from_file.so");
    const auto module = load(file, "so").cast<ffi::Module>();
    if (auto function = module->GetFunction(name, /*query_imports=*/true)) return *function;
  } catch (const ffi::Error& error) {
    throw Error(Reason::BadModule, "cannot load the library: {}", error.message());
  }
  throw no_such_function(name, names);
}

}  // namespace rankrun
