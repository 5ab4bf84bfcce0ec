// .npy and .safetensors files. No byte past the end is read, and no more is allocated than the file
// has.

#include "data/tensor/shard.h"

#include <cstring>

#include "data/tensor/safetensors.h"
#include "tests/fuzz/fuzz.h"

void rankrun::fuzz(std::string_view input) {
  const auto read = [&](uint64_t offset, std::span<std::byte> into) {
    insist(offset <= input.size() && into.size() <= input.size() - offset);
    std::memcpy(into.data(), input.data() + offset, into.size());
  };
  const auto allocate = [&](size_t bytes) {
    insist(bytes <= input.size());
    return allocate_host(bytes);
  };
  if (input.starts_with(kNpyMagic)) {
    read_shard(input.size(), read, allocate);
    return;
  }
  for (const auto& [key, stored, refusal] : read_safetensors_header(input.size(), read)) {
    if (refusal.empty()) read_box(stored, whole_box(stored.layout.shape), read, allocate);
  }
}
