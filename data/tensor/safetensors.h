#pragma once

#include <string>
#include <utility>
#include <vector>

#include "data/tensor/stored.h"

// The header of a .safetensors file: its length in 8 bytes, and JSON that places each tensor.
namespace rankrun::inline tensor {

inline constexpr uint64_t kMaxSafetensorsHeaderBytes = 100'000'000;
inline constexpr size_t kMaxSafetensorsKeyBytes = 65536;
inline constexpr int kMaxSafetensorsDepth = 100;

struct SafetensorsEntry {
  std::string key;
  StoredTensor stored;
  std::string refusal;  // Why it cannot be read, if its dtype is not one of rankrun's.
};

// In the order of their data. Throws BadInput; the caller adds the file's name.
std::vector<SafetensorsEntry> read_safetensors_header(uint64_t size, const ReadAt& read);

// For data that follows in this order. Throws BadModule for a dtype that the format lacks.
std::string safetensors_header(const std::vector<std::pair<std::string, Tensor>>& tensors);

}  // namespace rankrun::inline tensor
