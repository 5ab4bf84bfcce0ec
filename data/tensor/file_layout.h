#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/api/sharding.h"
#include "data/tensor/tensor.h"

namespace rankrun::inline tensor {

// A tensor to be written. Without a key it gets the one that its format gives to its place.
struct KeyedTensor {
  std::optional<std::string> key;
  Tensor tensor;
};

// A file's bytes as headers and tensors' data. For .npz they are those of its members, back to
// back, which still need their container.
struct FileLayout {
  // Some bytes, and then the data of one of the tensors.
  struct Section {
    std::string header;
    size_t tensor = 0;
    uint64_t offset = 0;  // Of the header.
  };

  std::vector<Section> sections;
  std::vector<std::string> keys;                          // By tensor. Empty for .npy.
  std::vector<std::pair<std::string, uint64_t>> members;  // Names and sizes, for .npz.
  uint64_t size = 0;
};

// Only the tensors' types are read. Throws BadModule or FunctionError for one that the format
// cannot hold.
FileLayout lay_out(FileFormat format, const std::vector<KeyedTensor>& tensors);

}  // namespace rankrun::inline tensor
