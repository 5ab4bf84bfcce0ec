#include "worker/rank/local_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "operator/base/error.h"
#include "operator/base/fd.h"

namespace rankrun {
namespace {

namespace fs = std::filesystem;

// Large enough for storage to read it over several connections.
constexpr uint64_t kBlockBytes = 64 << 20;

Error cannot(std::string_view action, const std::string& path) {
  return {Reason::StorageError, "cannot {} {}: {}", action, path, errno_text()};
}

Fd open_file(const std::string& path, int flags) {
  Fd file(::open(path.c_str(), flags | O_CLOEXEC, 0700));
  if (!file) throw cannot("open", path);
  return file;
}

}  // namespace

std::string file_name_of(const storage::Uri& uri) {
  const std::string name = fs::path(uri.redacted()).filename();
  return name.empty() || name == "." || name == ".." ? "file" : name;
}

void download(const storage::Uri& uri, const std::string& path) {
  const auto source = storage::open(uri);
  fs::create_directories(fs::path(path).parent_path());
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  const Buffer block = allocate_host(std::min(source->size(), kBlockBytes));
  for (uint64_t offset = 0; offset < source->size(); offset += kBlockBytes) {
    const size_t count = std::min(source->size() - offset, kBlockBytes);
    source->read(offset, {block.get(), count});
    if (!write_all(file.get(), {reinterpret_cast<char*>(block.get()), count})) {
      throw cannot("write", path);
    }
  }
}

Tensor map_file(const std::string& path, bool writable) {
  const Fd file = open_file(path, O_RDONLY);
  const auto size = static_cast<int64_t>(fs::file_size(path));
  if (size == 0) return {.dtype = DType::UInt8, .shape = {0}, .data = allocate_host(0)};
  void* bytes = ::mmap(nullptr, size, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_PRIVATE,
                       file.get(), 0);
  if (bytes == MAP_FAILED) throw cannot("map", path);
  return {.dtype = DType::UInt8,
          .shape = {size},
          .data = {static_cast<std::byte*>(bytes), [size](void* data) { ::munmap(data, size); }}};
}

}  // namespace rankrun
