#include "worker/tensor/safetensors.h"

#include <algorithm>
#include <cstring>

#include <nlohmann/json.hpp>

#include "operator/base/error.h"
#include "operator/base/text.h"
#include "worker/tensor/shard.h"

namespace rankrun {
namespace {

constexpr size_t kLengthBytes = sizeof(uint64_t);

uint64_t natural(const nlohmann::json& value) {
  if (value.is_number_unsigned() && value.get<uint64_t>() <= INT64_MAX) return value;
  throw Error(Reason::BadInput, "an extent or offset is not a number from 0 to 2^63 - 1");
}

SafetensorsEntry read_entry(const std::string& key, const nlohmann::json& json, uint64_t data_start,
                            uint64_t size) {
  const uint64_t begin = natural(json.at("data_offsets").at(0));
  const uint64_t end = natural(json.at("data_offsets").at(1));
  if (begin > end || end > size - data_start) {
    throw Error(Reason::BadInput,
                "the file is truncated: the header claims bytes {} to {}, but only {} follow it",
                begin, end, size - data_start);
  }
  SafetensorsEntry entry{.key = key, .stored = {.offset = data_start + begin}};
  const auto code = json.at("dtype").get<std::string>();
  const std::optional<DType> dtype = dtype_in_safetensors(code);
  if (!dtype) {
    entry.refusal = fmt::format("its dtype {:?} is not supported", printable(code, 24));
    return entry;
  }
  NpyLayout& layout = entry.stored.layout;
  layout.dtype = *dtype;
  for (const auto& extent : json.at("shape")) layout.shape.push_back(natural(extent));
  check_size(layout);
  if (const Tensor tensor{layout.dtype, layout.shape}; tensor.byte_count() != end - begin) {
    throw Error(Reason::BadInput, "the header gives {} bytes to {}", end - begin, describe(tensor));
  }
  return entry;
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
  const auto header = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) throw Error(Reason::BadInput, "its header is not valid JSON");

  std::vector<SafetensorsEntry> entries;
  for (const auto& [key, json] : header.get_ref<const nlohmann::json::object_t&>()) {
    if (key == "__metadata__") continue;
    try {
      entries.push_back(read_entry(key, json, kLengthBytes + length, size));
    } catch (const std::exception& error) {
      throw Error(Reason::BadInput, "tensor {:?}: {}", printable(key, 200), error.what());
    }
  }
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.stored.offset; });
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

}  // namespace rankrun
