#pragma once

#include <span>
#include <string>
#include <vector>

#include "worker/runtime/runtime.h"
#include "worker/storage/storage.h"

// Between shard files in storage and tensors in host memory.
namespace rankrun {

// Throws an Error that names the file.
std::vector<Tensor> fetch_shard(const storage::Uri& uri);

// The same, but the first attempt leaves a copy of a remote shard in the file `kept`, if there is
// room, and later attempts read that.
std::vector<Tensor> fetch_shard_once(const storage::Uri& uri, const std::string& kept);

// An output file's bytes, as pieces that point into the tensors themselves.
class EncodedOutput {
 public:
  explicit EncodedOutput(Results results);
  EncodedOutput(const EncodedOutput&) = delete;
  EncodedOutput& operator=(const EncodedOutput&) = delete;

  // Those of a shard. A file of another kind has none.
  std::vector<Tensor> tensors() const {
    return results_.is_file ? std::vector<Tensor>() : results_.tensors;
  }
  storage::Pieces pieces() const { return pieces_; }
  size_t size() const;

 private:
  Results results_;
  std::vector<std::string> headers_;
  std::vector<std::span<const std::byte>> pieces_;
};

}  // namespace rankrun
