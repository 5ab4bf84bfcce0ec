#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "worker/storage/storage.h"
#include "worker/tensor/file_layout.h"

namespace rankrun {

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

}  // namespace rankrun
