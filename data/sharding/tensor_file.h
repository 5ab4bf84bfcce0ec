#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/storage/archive.h"
#include "data/storage/storage.h"
#include "data/tensor/file_layout.h"
#include "data/tensor/stored.h"

namespace rankrun::sharding {

// The tensors in a .npy, .npz or .safetensors file. Only what is asked for is fetched. Every Error
// names the file.
class TensorFile {
 public:
  // Tensors of opaque bytes have the dtype `opaque_dtype`.
  explicit TensorFile(const storage::Uri& uri, std::string opaque_dtype = "");

  // In stored order. Records of a .npy file have the keys 0, 1, ...
  const std::vector<std::string>& keys() const { return keys_; }

  // The index of the tensor with the key; without one, of the file's only tensor.
  size_t find(const std::optional<std::string>& key) const;

  bool has(const std::string& key) const { return indices_.contains(key); }

  const NpyLayout& layout(size_t index);

  // Its dtype and shape. Unless `dtype` is empty, the tensor must have it, and opaque bytes get it.
  // Opaque bytes for which no dtype is stated are refused.
  Tensor type(size_t index, const std::string& dtype = "");
  bool is_compressed(size_t index) const { return zip_ && !zip_->members()[index].offset; }

  Tensor read(size_t index, const Box& box, const std::string& dtype = "");

  // Whether the tensor lies in the file as it does in memory, and some of those bytes if so.
  bool is_plain(size_t index);
  void read_plain(size_t index, uint64_t offset, std::span<std::byte> into);

 private:
  void list();
  ReadAt reader(size_t index);
  auto naming_file(const std::string& part, const auto& step) const;

  storage::Uri uri_;
  std::string opaque_dtype_;
  std::unique_ptr<storage::Source> source_;
  std::unique_ptr<storage::ZipReader> zip_;
  std::vector<std::string> keys_;
  std::map<std::string_view, size_t> indices_;       // Its keys point into keys_.
  std::vector<std::optional<StoredTensor>> stored_;  // A member's is read when it is needed.
  std::vector<std::string> refusals_;
};

// All tensors of a shard file in any format, in the order in which a function gets them.
std::vector<Tensor> fetch_shard(const storage::Uri& uri, const std::string& opaque_dtype);

// The bytes of a file that one process writes, as pieces that point into the tensors themselves.
class EncodedFile {
 public:
  EncodedFile(FileFormat format, std::vector<KeyedTensor> tensors);

  // A file of any other kind, whose bytes the tensor holds.
  explicit EncodedFile(const Tensor& bytes);

  EncodedFile(const EncodedFile&) = delete;
  EncodedFile& operator=(const EncodedFile&) = delete;

  // With the keys that they have in the file. A file of another kind has none.
  const std::vector<KeyedTensor>& tensors() const { return tensors_; }
  storage::Pieces pieces() const { return pieces_; }

 private:
  void pack(const FileLayout& layout);
  std::span<const std::byte> keep(std::span<const std::byte> bytes);

  std::vector<KeyedTensor> tensors_;
  Buffer bytes_;
  std::deque<std::vector<std::byte>> kept_;
  std::vector<std::span<const std::byte>> pieces_;
};

}  // namespace rankrun::sharding
