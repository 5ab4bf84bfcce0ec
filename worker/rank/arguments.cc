#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/base/crypto.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "worker/rank/stages.h"

namespace rankrun::worker::rank {
namespace {

struct NoRoom {};

using Types = std::vector<std::pair<DType, Shape>>;

// The file is a frame with each tensor's type, and then their data.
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
  Types types;
  for (const Tensor& tensor : tensors) types.emplace_back(tensor.dtype, tensor.shape);
  const std::string head = frame<Types>(types);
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
  const auto types = decode<Types>(take_frame(rest, kMaxMessageBytes).value());
  std::vector<Tensor> tensors;
  for (size_t offset = file.byte_count() - rest.size(); const auto& [dtype, shape] : types) {
    Tensor& tensor = tensors.emplace_back(dtype, shape);
    tensor.data = Buffer(file.data, file.data.get() + aligned(offset));
    offset = aligned(offset) + tensor.byte_count();
  }
  return tensors;
}

// Calls `fetch` once for all ranks of the pod and all attempts, if the work folder has room for its
// tensors. They are then private mappings of one file, so they take their memory only once, and a
// rank that changes them spoils nobody else's.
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

Tensor read_piece(sharding::TensorFile& file, const TensorArgument& argument) {
  const size_t found = file.find(argument.wanted.key);
  const Box box = box_of(file.layout(found).shape, argument.wanted.shard, argument.pieces);
  return file.read(found, box, argument.wanted.dtype);
}

Tensor zeros_of(const TensorArgument& argument) {
  const Argument& wanted = argument.wanted;
  Tensor zeros = host_tensor(dtype_named(wanted.dtype).value(),
                             box_of(*wanted.zeros, wanted.shard, argument.pieces).shape);
  std::memset(zeros.data.get(), 0, zeros.byte_count());
  return zeros;
}

}  // namespace

void fetch_input_file(const Rank& rank, Fetched& call) try {
  // Ranks that have the same input share the copy.
  const std::string name = fmt::format("input-{:.16}", sha256(call.input->uri.text()));
  call.input_path = rank.cache_for(call, *call.input).file(call.input->uri, name);
} catch (const Error& error) {
  throw error.within("input");
}

std::vector<FetchedTensor> fetch_arguments(const Rank& rank, const Fetched& call) {
  std::vector<FetchedTensor> tensors;
  int shared_count = 0;
  const auto add = [&](const Source& source, const std::function<std::vector<Tensor>()>& fetch) {
    if (!call.fetches(source)) return;
    const PodCache cache(rank.spec.pod.work_folder, rank.placement.attempt);
    const bool is_shared = rank.spec.has_items && source.is_common;
    for (const Tensor& tensor :
         source.kept_as.empty() ? fetch() : fetch_once(cache, source.kept_as, fetch)) {
      tensors.push_back({tensor, is_shared ? std::optional(shared_count++) : std::nullopt});
    }
  };
  try {
    if (call.input && call.input_path.empty()) {
      const storage::Uri& uri = call.input_copy ? *call.input_copy : call.input->uri;
      add(*call.input, [&] { return sharding::fetch_shard(uri, call.opaque_dtype); });
    }
  } catch (const Error& error) {
    const bool is_named = std::string_view(error.what()).starts_with(call.input->uri.redacted());
    throw Error(error.reason(), "input{} {}", is_named ? "" : ":", error.what());
  }
  std::map<std::string, sharding::TensorFile> files;
  for (const TensorArgument& each : call.tensors) {
    try {
      if (each.source) {
        const storage::Uri& uri = each.source->uri;
        add(*each.source, [&] {
          sharding::TensorFile& file =
              files.try_emplace(uri.text(), uri, call.opaque_dtype).first->second;
          return std::vector{read_piece(file, each)};
        });
      } else {
        tensors.push_back({zeros_of(each)});
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("spec.arguments[{}]", each.index));
    }
  }
  return tensors;
}

}  // namespace rankrun::worker::rank
