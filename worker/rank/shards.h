#pragma once

#include <span>
#include <string>
#include <vector>

#include "worker/storage/storage.h"
#include "worker/tensor/tensor.h"

// Between shard files in storage and tensors in host memory.
namespace rankrun {

// Throws an Error that names the file.
std::vector<Tensor> fetch_shard(const storage::Uri& uri);

// A shard file's bytes, as pieces that point into the tensors themselves.
class EncodedShard {
 public:
  explicit EncodedShard(std::vector<Tensor> tensors);
  EncodedShard(const EncodedShard&) = delete;
  EncodedShard& operator=(const EncodedShard&) = delete;

  const std::vector<Tensor>& tensors() const { return tensors_; }
  storage::Pieces pieces() const { return pieces_; }
  size_t size() const;

 private:
  std::vector<Tensor> tensors_;
  std::vector<std::string> headers_;
  std::vector<std::span<const std::byte>> pieces_;
};

}  // namespace rankrun
