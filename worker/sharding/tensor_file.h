#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/storage/storage.h"
#include "worker/storage/zip.h"
#include "worker/tensor/stored.h"

namespace rankrun {

// The tensors in a .npy, .npz or .safetensors file. Only what is asked for is fetched. Every Error
// names the file.
class TensorFile {
 public:
  explicit TensorFile(const storage::Uri& uri);

  // In stored order. Records of a .npy file have the keys 0, 1, ...
  const std::vector<std::string>& keys() const { return keys_; }

  // The index of the tensor with the key; without one, of the file's only tensor.
  size_t find(const std::optional<std::string>& key) const;

  const NpyLayout& layout(size_t index);

  // Its dtype and shape. `dtype`, if it is not empty, says which float8 NumPy's opaque bytes are.
  Tensor type(size_t index, const std::string& dtype = "");
  bool is_compressed(size_t index) const { return zip_ && !zip_->members()[index].offset; }

  Tensor read(size_t index, const Box& box);

  // Whether the tensor lies in the file as it does in memory, and some of those bytes if so.
  bool is_plain(size_t index);
  void read_plain(size_t index, uint64_t offset, std::span<std::byte> into);

 private:
  void list();
  ReadAt reader(size_t index);
  auto naming_file(const std::string& part, const auto& step) const;

  storage::Uri uri_;
  std::unique_ptr<storage::Source> source_;
  std::unique_ptr<storage::ZipReader> zip_;
  std::vector<std::string> keys_;
  std::vector<std::optional<StoredTensor>> stored_;  // A member's is read when it is needed.
  std::vector<std::string> refusals_;
};

// All tensors of a shard file in any format, in the order in which a function gets them.
std::vector<Tensor> fetch_shard(const storage::Uri& uri);

}  // namespace rankrun
