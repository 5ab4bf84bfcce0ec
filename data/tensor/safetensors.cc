#include "data/tensor/safetensors.h"

#include <algorithm>
#include <cstring>

#include <nlohmann/json.hpp>

#include "common/base/error.h"
#include "common/base/text.h"
#include "data/tensor/header_scanner.h"
#include "data/tensor/shard.h"

namespace rankrun::inline tensor {
namespace {

constexpr size_t kLengthBytes = sizeof(uint64_t);

// The JSON library gets only single keys. Given a whole header, it takes many times the header's
// size: for a tree, or as a stream for the text of an error.
std::string read_key(HeaderScanner& scanner) {
  const std::string_view text = scanner.string();
  if (text.size() > kMaxSafetensorsKeyBytes) {
    throw Error(Reason::BadInput, "a key has {} bytes, and the limit is {}", text.size(),
                kMaxSafetensorsKeyBytes);
  }
  const auto key = nlohmann::json::parse(fmt::format("\"{}\"", text), nullptr,
                                         /*allow_exceptions=*/false);
  if (key.is_string()) return key;
  throw Error(Reason::BadInput, "the key {:?} is not valid JSON", text.substr(0, 200));
}

Error repeated(const std::string& key) {
  return {Reason::BadInput, "it has the key {:?} twice", printable(key, 200)};
}

void skip_value(HeaderScanner& scanner, int depth) {
  const bool is_object = scanner.sees("{");
  if (!is_object && !scanner.sees("[")) {
    scanner.sees("\"") ? scanner.string() : scanner.word();
    return;
  }
  if (depth >= kMaxSafetensorsDepth) {
    throw Error(Reason::BadInput, "its header is nested more than {} levels deep",
                kMaxSafetensorsDepth);
  }
  scanner.items(is_object ? "{" : "[", is_object ? "}" : "]", [&] {
    if (is_object) {
      scanner.string();
      scanner.expect(":");
    }
    skip_value(scanner, depth + 1);
  });
}

Shape read_numbers(HeaderScanner& scanner, std::string_view noun) {
  Shape numbers;
  scanner.items("[", "]", [&] {
    if (numbers.size() == kMaxDimensions) {
      throw Error(Reason::BadInput, "a list has more than {} numbers, the limit of dimensions",
                  kMaxDimensions);
    }
    numbers.push_back(scanner.natural(noun));
  });
  return numbers;
}

SafetensorsEntry read_entry(HeaderScanner& scanner, uint64_t data_start, uint64_t size) {
  std::optional<std::string_view> code;
  std::optional<Shape> shape;
  Shape offsets;
  scanner.items("{", "}", [&] {
    const std::string_view name = scanner.string();
    scanner.expect(":");
    if (name == "dtype") {
      code = scanner.string();
    } else if (name == "shape") {
      shape = read_numbers(scanner, "an extent");
    } else if (name == "data_offsets") {
      offsets = read_numbers(scanner, "an offset");
    } else {
      skip_value(scanner, 2);
    }
  });
  if (!code || !shape || offsets.size() != 2) {
    throw Error(Reason::BadInput, "it needs a dtype, a shape and two data_offsets");
  }
  const uint64_t begin = offsets[0];
  const uint64_t end = offsets[1];
  if (begin > end || end > size - data_start) {
    throw Error(Reason::BadInput,
                "the file is truncated: the header claims bytes {} to {}, but only {} follow it",
                begin, end, size - data_start);
  }
  SafetensorsEntry entry{.stored = {.offset = data_start + begin}};
  const std::optional<DType> dtype = dtype_in_safetensors(*code);
  if (!dtype) {
    entry.refusal = fmt::format("its dtype {:?} is not supported", code->substr(0, 24));
    return entry;
  }
  entry.stored.layout = {*dtype, *shape};
  check_size(entry.stored.layout);
  if (const Tensor tensor{*dtype, *shape}; tensor.byte_count() != end - begin) {
    throw Error(Reason::BadInput, "the header gives {} bytes to {}", end - begin, describe(tensor));
  }
  return entry;
}

std::vector<SafetensorsEntry> read_entries(std::string_view header, uint64_t size) {
  std::vector<SafetensorsEntry> entries;
  bool has_metadata = false;
  HeaderScanner scanner(header);
  scanner.items("{", "}", [&] {
    std::string key = read_key(scanner);
    scanner.expect(":");
    if (key == "__metadata__") {
      if (std::exchange(has_metadata, true)) throw repeated(key);
      return skip_value(scanner, 1);
    }
    check_tensor_count(entries.size() + 1);
    try {
      entries.push_back(read_entry(scanner, kLengthBytes + header.size(), size));
    } catch (const Error& error) {
      throw error.within(fmt::format("tensor {:?}", printable(key, 200)));
    }
    entries.back().key = std::move(key);
  });
  scanner.expect_end();
  return entries;
}

// Tensors that share their bytes would take more memory than the file has.
void check_apart(const std::vector<SafetensorsEntry>& entries) {
  const SafetensorsEntry* last = nullptr;
  uint64_t end = 0;
  for (const SafetensorsEntry& entry : entries) {
    const auto& [layout, offset] = entry.stored;
    const size_t bytes = Tensor{layout.dtype, layout.shape}.byte_count();
    if (bytes == 0 || !entry.refusal.empty()) continue;
    if (last != nullptr && offset < end) {
      throw Error(Reason::BadInput, "the tensors {:?} and {:?} overlap", printable(last->key, 200),
                  printable(entry.key, 200));
    }
    last = &entry;
    end = offset + bytes;
  }
}

}  // namespace

std::vector<SafetensorsEntry> read_safetensors_header(uint64_t size, const ReadAt& read) {
  std::string text(std::min<uint64_t>(size, 64), '\0');
  if (size > 0) read(0, std::as_writable_bytes(std::span(text)));
  if (text.size() <= kLengthBytes || text[kLengthBytes] != '{') {
    throw Error(Reason::BadInput, "not a .safetensors file: {}",
                what_it_is(text, "it does not begin with a length and JSON"));
  }
  uint64_t length = 0;
  std::memcpy(&length, text.data(), kLengthBytes);
  if (length > kMaxSafetensorsHeaderBytes) {
    throw Error(Reason::BadInput, "its header has {} bytes, and the limit is {}", length,
                kMaxSafetensorsHeaderBytes);
  }
  if (length > size - kLengthBytes) {
    throw Error(Reason::BadInput, "the file is truncated inside the header");
  }
  text.resize(length);
  read(kLengthBytes, std::as_writable_bytes(std::span(text)));

  std::vector<SafetensorsEntry> entries = read_entries(text, size);
  std::ranges::sort(entries, {}, &SafetensorsEntry::key);
  const auto twice = std::ranges::adjacent_find(entries, {}, &SafetensorsEntry::key);
  if (twice != entries.end()) throw repeated(twice->key);
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.stored.offset; });
  check_apart(entries);
  return entries;
}

std::string safetensors_header(const std::vector<std::pair<std::string, Tensor>>& tensors) {
  auto header = nlohmann::json::object();
  uint64_t offset = 0;
  for (const auto& [key, tensor] : tensors) {
    if (safetensors_code(tensor.dtype).empty()) {
      throw Error(Reason::BadModule, "a .safetensors file cannot hold {}; use .npy or .npz",
                  name_of(tensor.dtype));
    }
    header[key] = {{"dtype", safetensors_code(tensor.dtype)},
                   {"shape", tensor.shape},
                   {"data_offsets", {offset, offset + tensor.byte_count()}}};
    offset += tensor.byte_count();
  }
  std::string text = header.dump();
  text.append(-text.size() % kLengthBytes, ' ');
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
}

}  // namespace rankrun::inline tensor
