#include "common/base/plugin.h"

#include <dlfcn.h>

#include <filesystem>

namespace rankrun::inline base {

std::string library_folder() {
  static const std::string folder = [] {
    Dl_info info{};
    ::dladdr(reinterpret_cast<void*>(&library_folder), &info);
    return std::filesystem::canonical(info.dli_fname).parent_path().string();
  }();
  return folder;
}

std::string rankrun_program() {
  return std::filesystem::path(library_folder()).parent_path() / "bin/rankrun";
}

void* plugin_symbol(std::string_view name, const char* symbol, Reason reason) {
  // A library looks for its own beside the path by which it was loaded.
  const std::string path =
      std::filesystem::weakly_canonical(fmt::format("{}/librankrun_{}.so", library_folder(), name));
  void* library = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* address = library == nullptr ? nullptr : ::dlsym(library, symbol);
  if (address == nullptr) throw Error(reason, "cannot load {} support: {}", name, ::dlerror());
  return address;
}

}  // namespace rankrun::inline base
