// Shard files. No byte past the end is read, and no more is allocated than the file has.

#include "worker/tensor/shard.h"

#include <cstring>

#include "tests/fuzz/fuzz.h"

void rankrun::fuzz(std::string_view input) {
  const auto read = [&](uint64_t offset, std::span<std::byte> into) {
    insist(offset <= input.size() && into.size() <= input.size() - offset);
    std::memcpy(into.data(), input.data() + offset, into.size());
  };
  read_shard(input.size(), read, [&](size_t bytes) {
    insist(bytes <= input.size());
    return allocate_host(bytes);
  });
}
