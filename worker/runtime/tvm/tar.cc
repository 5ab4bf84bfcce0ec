#include "worker/runtime/tvm/tar.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <limits>
#include <vector>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "data/storage/archive.h"
#include "worker/runtime/shared_library.h"

namespace rankrun::worker::runtime {
namespace {

namespace fs = std::filesystem;

using Arguments = std::vector<std::string>;

// A Relax executable with no kernel, such as one that only calls collectives, has no LLVM module.
// TVM then exports two C files: this one, and an array of the executable's bytes.
constexpr std::string_view kEmptySource = ";";
constexpr std::string_view kArrayName = "__tvm_ffi__library_bin";

// The bytes of "const unsigned char NAME[2] = {0xf8,0x04,};", or none.
std::string array_in(std::string_view source) {
  const size_t start = source.find(fmt::format("\nconst unsigned char {}[", kArrayName));
  const size_t end = source.find("};", start);
  if (end == std::string_view::npos) return "";
  const std::string_view list = source.substr(start, end - start);
  std::string bytes;
  for (size_t at = list.find("0x"); at != std::string_view::npos; at = list.find("0x", at + 2)) {
    unsigned char value = 0;
    std::from_chars(list.data() + at + 2, list.data() + list.size(), value, 16);
    bytes.push_back(static_cast<char>(value));
  }
  return bytes;
}

Arguments inputs_for_source(const fs::path& path) {
  const std::string source = read_file(path, std::numeric_limits<int64_t>::max());
  if (source == kEmptySource) return {};
  const std::string bytes = array_in(source);
  if (bytes.empty()) {
    throw Error(Reason::BadModule,
                "expected an object file but found source code, and the worker has no compiler; "
                "compile for the target llvm, or export a .so");
  }

  const std::string file = path.string() + ".bin";
  fs::remove(file);  // The tar file may have brought a link of that name.
  if (!(std::ofstream(file, std::ios::binary) << bytes << std::flush)) {
    throw Error(Reason::StorageError, "cannot write {}: {}", file, errno_text());
  }
  // The linker names the start of a raw file after its path.
  std::string symbol = fmt::format("_binary_{}_start", file);
  std::ranges::replace_if(
      symbol, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
  return {"--format=binary", file, "--format=default",
          fmt::format("--defsym={}={}", kArrayName, symbol)};
}

Arguments inputs_for(const fs::path& path) {
  if (std::ranges::contains(std::array{".c", ".cc", ".cpp", ".cu"}, path.extension())) {
    return inputs_for_source(path);
  }
  if (path.extension() != ".o") return {};
  check_object_file(first_block(path));
  return {path};
}

namespace fs = std::filesystem;

constexpr size_t kTarMagicOffset = 257;

// Generated code calls into these for mathematics, copies and conversions.
constexpr std::array kSystemLibraries = {"libm.so.6", "libc.so.6", "libgcc_s.so.1"};

// The file of a library that this process has loaded.
std::string path_of(const char* library) {
  const link_map* map = nullptr;
  ::dlinfo(::dlopen(library, RTLD_LAZY), RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return map->l_name;
}

Process start_linker(const std::vector<std::string>& command, const Fd& log) try {
  return Process({.arguments = command, .errors = log.get()});
} catch (const Error& error) {
  throw Error(Reason::MissingRuntime,
              "a tar file needs the linker: {}; rankrun's images have it, and in a checkout "
              "`./dev build tvm_runtime` installs it",
              error.what());
}

void link(const fs::path& folder, const fs::path& library) {
  // No start files: they serve only the destructors of a library that is unloaded.
  std::vector<std::string> command = {library_folder() + "/ld", "-shared", "--eh-frame-hdr",
                                      "-znoexecstack",          "-o",      library};
  std::ranges::move(linker_inputs(folder), std::back_inserter(command));
  std::ranges::transform(kSystemLibraries, std::back_inserter(command), path_of);
  // In memory, so that the linker can tell of a full disk.
  const Fd log = memory_file("");
  const int status = start_linker(command, log).wait();
  if (WIFSIGNALED(status)) {
    throw Error(Reason::SystemError, "the linker was ended by signal {}", WTERMSIG(status));
  }
  if (status == 0) return;
  const std::string said =
      read_file(fmt::format("/proc/self/fd/{}", log.get()), std::numeric_limits<int64_t>::max());
  throw Error(said.contains(errno_text(ENOSPC)) ? Reason::StorageError : Reason::BadModule,
              "cannot link its objects: {}",
              printable(said.substr(0, said.find_last_not_of('\n') + 1), 1000));
}

}  // namespace

std::string first_block(const fs::path& path) {
  std::string block(512, '\0');
  std::ifstream(path, std::ios::binary).read(block.data(), std::ssize(block));
  return block;
}

Arguments linker_inputs(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    // macOS adds a file named "._lib0.o" for the attributes of lib0.o.
    const bool is_attributes = entry.path().filename().string().starts_with("._");
    if (entry.is_regular_file() && !is_attributes) files.push_back(entry);
  }
  std::ranges::sort(files);

  Arguments arguments;
  for (const fs::path& file : files) {
    try {
      std::ranges::move(inputs_for(file), std::back_inserter(arguments));
    } catch (const Error& error) {
      throw error.within(printable(file.lexically_relative(folder).string(), 200));
    }
  }
  if (arguments.empty()) {
    throw Error(Reason::BadModule,
                "the tar file holds no object file (*.o), as TVM's export_library writes");
  }
  return arguments;
}

bool is_tar(const std::string& path) {
  const std::string block = first_block(path);
  if (block.starts_with(ELFMAG)) return false;
  return block.starts_with("\x1f\x8b") || block.substr(kTarMagicOffset).starts_with("ustar") ||
         path.ends_with(".tar");
}

std::string link_tar(const std::string& path, const std::string& scratch) {
  const fs::path folder = fs::absolute(scratch) / "tar";
  try {
    storage::extract_archive(path, folder / "objects");
  } catch (const Error& error) {
    throw Error(error.reason() == Reason::BadInput ? Reason::BadModule : error.reason(), "{}",
                error.what());
  }
  link(folder / "objects", folder / "module.so");
  fs::remove_all(folder / "objects");
  return folder / "module.so";
}

}  // namespace rankrun::worker::runtime
