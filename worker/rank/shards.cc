#include "worker/rank/shards.h"

#include <filesystem>
#include <fstream>

#include "operator/base/error.h"
#include "worker/tensor/shard.h"

namespace rankrun {

std::vector<Tensor> fetch_shard(const storage::Uri& uri) {
  try {
    const auto source = storage::open(uri);
    return read_shard(
        source->size(),
        [&](uint64_t offset, std::span<std::byte> into) { source->read(offset, into); },
        allocate_host);
  } catch (const Error& error) {
    // Storage names the file itself; the format's reader cannot.
    const bool is_named = std::string_view(error.what()).contains(uri.redacted());
    throw error.within(is_named ? "input" : "input " + uri.redacted());
  }
}

std::vector<Tensor> fetch_shard_once(const storage::Uri& uri, const std::string& kept) {
  if (uri.local_path()) return fetch_shard(uri);
  if (std::filesystem::exists(kept)) return fetch_shard(storage::Uri(kept, "/"));
  const EncodedOutput shard({fetch_shard(uri)});
  const std::string draft = kept + ".draft";
  std::ofstream file(draft, std::ios::binary);
  for (const auto piece : shard.pieces()) {
    file.write(reinterpret_cast<const char*>(piece.data()), std::ssize(piece));
  }
  file.close();
  if (file) std::filesystem::rename(draft, kept);
  std::filesystem::remove(draft);
  return shard.tensors();
}

EncodedOutput::EncodedOutput(Results results) : results_(std::move(results)) {
  headers_.reserve(results_.tensors.size());
  for (const Tensor& tensor : results_.tensors) {
    if (!results_.is_file) {
      const std::string& header = headers_.emplace_back(npy_header(tensor.dtype, tensor.shape));
      pieces_.push_back(std::as_bytes(std::span(header)));
    }
    pieces_.emplace_back(tensor.data.get(), tensor.byte_count());
  }
}

size_t EncodedOutput::size() const {
  size_t total = 0;
  for (const auto piece : pieces_) total += piece.size();
  return total;
}

}  // namespace rankrun
