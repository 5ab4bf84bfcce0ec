#include "worker/rank/kept_tensors.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "operator/base/error.h"
#include "operator/base/fd.h"
#include "worker/rank/local_files.h"
#include "worker/rank/tensor_types.h"

namespace rankrun {
namespace {

struct NoRoom {};

// The file is a message with each tensor's type, and then their data.
size_t aligned(size_t offset) { return offset + (-offset % 64); }

// Gives back the whole pages of a range whose bytes are no longer needed.
void drop_pages(std::string_view bytes) {
  const auto page = static_cast<uintptr_t>(::getpagesize());
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t first = start + (-start % page);
  const uintptr_t end = (start + bytes.size()) / page * page;
  if (first < end) ::madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
}

// The tensors are used up, unless this throws NoRoom.
void move_to_file(const std::vector<Tensor>& tensors, const std::string& path) {
  constexpr size_t kStepBytes = 16 << 20;
  Message types;
  for (const Tensor& tensor : tensors) types.fields.push_back(encode_type(tensor));
  const std::string head = encode(types);
  size_t size = head.size();
  for (const Tensor& tensor : tensors) size = aligned(size) + tensor.byte_count();

  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file || ::posix_fallocate(file.get(), 0, static_cast<off_t>(size)) != 0) throw NoRoom{};
  const auto write = [&](std::string_view bytes) {
    if (write_all(file.get(), bytes)) return;
    throw Error(Reason::StorageError, "cannot write {}: {}", path, errno_text());
  };
  write(head);
  for (const Tensor& tensor : tensors) {
    ::lseek(file.get(), aligned(::lseek(file.get(), 0, SEEK_CUR)), SEEK_SET);
    const std::string_view data(reinterpret_cast<char*>(tensor.data.get()), tensor.byte_count());
    for (size_t offset = 0; offset < data.size(); offset += kStepBytes) {
      write(data.substr(offset, kStepBytes));
      drop_pages(data.substr(offset, kStepBytes));
    }
  }
}

std::vector<Tensor> map_tensors(const std::string& path) {
  const Tensor file = map_file(path, /*writable=*/true);
  std::string_view rest(reinterpret_cast<char*>(file.data.get()), file.byte_count());
  const Message types = take_message(rest, kMaxMessageBytes).value();
  std::vector<Tensor> tensors;
  for (size_t offset = file.byte_count() - rest.size(); const std::string& type : types.fields) {
    Tensor& tensor = tensors.emplace_back(decode_type(type));
    tensor.data = Buffer(file.data, file.data.get() + aligned(offset));
    offset = aligned(offset) + tensor.byte_count();
  }
  return tensors;
}

}  // namespace

std::vector<Tensor> fetch_once(const PodCache& cache, const std::string& name,
                               const std::function<std::vector<Tensor>()>& fetch) {
  std::vector<Tensor> fetched;
  std::string unfinished;
  try {
    const std::string folder = cache.folder(name, [&](const std::string& draft) {
      fetched = fetch();
      std::filesystem::create_directory(unfinished = draft);
      move_to_file(fetched, draft + "/tensors");
    });
    return map_tensors(folder + "/tensors");
  } catch (const NoRoom&) {
    std::error_code ignored;
    std::filesystem::remove(unfinished + "/tensors", ignored);
    return fetched;
  }
}

}  // namespace rankrun
