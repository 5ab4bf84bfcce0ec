#include "worker/runtime/tvm/library.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <tvm/ffi/extra/module.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <ranges>
#include <vector>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/text.h"
#include "worker/runtime/shared_library.h"
#include "worker/runtime/tvm/host.h"

namespace rankrun::worker::runtime {
namespace {

namespace ffi = tvm::ffi;

Symbols symbols_of(const std::string& path) {
  const std::string file = read_file(path, std::numeric_limits<int64_t>::max());
  return {exported_symbols(file), imported_symbols(file)};
}

std::vector<std::string> plain_functions(const Symbols& symbols) {
  constexpr std::string_view kPrefix = ffi::symbol::tvm_ffi_symbol_prefix;
  std::vector<std::string> names;
  for (const auto& symbol : symbols.exported) {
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
  constexpr size_t kMostListed = 40;
  const auto meant = closest(name, names);
  return {
      Reason::BadModule,
      "no function \"{}\"{}; the module has: {}{}",
      name,
      meant ? fmt::format(" (did you mean \"{}\"?)", *meant) : "",
      fmt::join(names | std::views::take(kMostListed), ", "),
      names.size() > kMostListed ? fmt::format(" and {} more", names.size() - kMostListed) : ""};
}

// TVM-FFI binds lazily, which would end the rank at the first call of a symbol that is missing.
void* load_for_good(const std::string& path) {
  // A library that a compiler wrote expects TVM-FFI's symbols without linking to it.
  ::dlopen("libtvm_ffi.so", RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  if (void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  std::string_view cause = ::dlerror();
  if (cause.starts_with(path + ": ")) cause.remove_prefix(path.size() + 2);
  throw Error(Reason::BadModule, "cannot load the library: {}{}", cause,
              cause.contains("undefined symbol: TVM")
                  ? "; is it from another version of TVM? The worker has " RANKRUN_TVM_VERSION
                  : "");
}

ffi::Function find_function(const ffi::Module& module, const std::string& name,
                            const Symbols& symbols, const Device& device) {
  const std::vector<std::string> relax = relax_functions(module);
  if (std::ranges::contains(relax, name)) return start_relax(module, name, device);
  const std::vector<std::string> plain = plain_functions(symbols);
  // An executable also answers to the names of its own methods.
  if (relax.empty() || std::ranges::contains(plain, name)) {
    if (auto function = module->GetFunction(name, /*query_imports=*/true)) return *function;
  }
  // Most of an executable's plain functions are its kernels.
  throw no_such_function(name, relax.empty() ? plain : relax);
}

}  // namespace

ffi::Function load_library_function(const std::string& path, const std::string& name,
                                    const Device& device) {
  const std::string file = std::filesystem::absolute(path);
  const Symbols symbols = symbols_of(file);
  try {
    load_runtime_for(symbols, device);
    check_embedded_modules(load_for_good(file), device);
    // Module::LoadFromFile would insist on the extension.
    const auto load = ffi::Function::GetGlobalRequired("ffi.Module.load_from_file.so");
    return find_function(load(file, "so").cast<ffi::Module>(), name, symbols, device);
  } catch (const ffi::Error& error) {
    if (const auto own = own_error(error)) throw Error(*own);
    throw Error(Reason::BadModule, "cannot load the library: {}", error.message());
  }
}

}  // namespace rankrun::worker::runtime
