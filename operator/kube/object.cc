#include "operator/kube/object.h"

#include <openssl/evp.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/base/error.h"

namespace rankrun::kube {
namespace {

std::optional<long double> factor_of(std::string_view suffix) {
  constexpr std::string_view kDecimal = "num kMGTPE";
  constexpr std::string_view kBinary = "KMGTPE";
  if (suffix.empty()) return 1;
  if (suffix.size() == 1 && suffix != " " && kDecimal.contains(suffix)) {
    return std::pow(1000.0L, static_cast<int>(kDecimal.find(suffix)) - 3);
  }
  if (suffix.size() == 2 && suffix[1] == 'i' && kBinary.contains(suffix[0])) {
    return std::pow(1024.0L, kBinary.find(suffix[0]) + 1);
  }
  return std::nullopt;
}

Resources requested(const Json& holder) {
  Resources resources;
  for (const char* kind : {"limits", "requests"}) {
    for (const auto& [name, quantity] : field(holder, {"resources", kind}).items()) {
      resources[name] = thousandths_of(quantity);
    }
  }
  return resources;
}

void add_to(Resources& total, const Resources& more) {
  for (const auto& [name, amount] : more) total[name] += amount;
}

}  // namespace

const Json& field(const Json& object, FieldPath path) {
  static const Json kNull;
  const Json* value = &object;
  for (const std::string_view key : path) {
    const auto found = value->find(key);
    if (found == value->end()) return kNull;
    value = &*found;
  }
  return *value;
}

std::string text(const Json& object, FieldPath path) {
  const Json& value = field(object, path);
  return value.is_string() ? value.get<std::string>() : "";
}

int64_t integer(const Json& object, FieldPath path, int64_t otherwise) {
  const Json& value = field(object, path);
  return value.is_number_integer() ? value.get<int64_t>() : otherwise;
}

bool is_object_name(std::string_view name) {
  return !name.empty() && name.size() <= 253 && name.front() != '.' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == name.npos;
}

std::string key_of(std::string_view name_space, std::string_view name) {
  return fmt::format("{}/{}", name_space, name);
}

std::string key_of(const Json& object) {
  return key_of(text(object, {"metadata", "namespace"}), text(object, {"metadata", "name"}));
}

uint64_t version_of(const Json& object) {
  const std::string digits = text(object, {"metadata", "resourceVersion"});
  uint64_t version = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), version).ec != std::errc()) {
    throw Error(Reason::SystemError, "the resourceVersion \"{}\" is not a number", digits);
  }
  return version;
}

std::string Resource::path(std::string_view name_space) const {
  if (name_space.empty()) return fmt::format("{}/{}", root, plural);
  return fmt::format("{}/namespaces/{}/{}", root, name_space, plural);
}

std::string Resource::path(std::string_view name_space, std::string_view name) const {
  return fmt::format("{}/{}", path(name_space), name);
}

std::string to_base64(std::string_view bytes) {
  std::string encoded((bytes.size() + 2) / 3 * 4 + 1, '\0');
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(bytes.data()),
                                 static_cast<int>(bytes.size())));
  return encoded;
}

std::string from_base64(std::string_view encoded) {
  std::string compact(encoded);
  std::erase_if(compact, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
  std::string bytes(compact.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(compact.data()),
                                   static_cast<int>(compact.size()));
  const auto padding = std::ranges::count(compact, '=');
  if (size < padding) throw Error(Reason::SystemError, "the value is not base64");
  bytes.resize(size - padding);
  return bytes;
}

long double thousandths_of(const Json& quantity) {
  const std::string word = quantity.is_string() ? quantity.get<std::string>() : quantity.dump();
  const char* end = word.data() + word.size();
  long double number = 0;
  const auto [rest, error] = std::from_chars(word.data() + word.starts_with('+'), end, number);
  const std::optional<long double> factor = factor_of({rest, end});
  if (error != std::errc() || !factor || !std::isfinite(number) || number < 0) {
    throw Error(Reason::InvalidSpec, "the resource quantity {:.40?} is not one like 500m or 8Gi",
                word);
  }
  // The margin keeps 0.1 from being rounded up for the error of its binary form.
  return std::ceil(number * *factor * 1000 * (1 - 1e-18L));
}

std::string format_quantity(long double thousandths) {
  return std::fmod(thousandths, 1000) == 0 ? fmt::format("{:.0f}", thousandths / 1000)
                                           : fmt::format("{:.0f}m", thousandths);
}

Resources requests_of(const Json& pod_spec) {
  Resources lasting;
  Resources peak;
  const auto reach = [&](const Resources& at_once) {
    for (const auto& [name, amount] : at_once) peak[name] = std::max(peak[name], amount);
  };
  for (const Json& container : field(pod_spec, {"initContainers"})) {
    Resources at_once = lasting;
    add_to(at_once, requested(container));
    reach(at_once);
    if (text(container, {"restartPolicy"}) == "Always") lasting = std::move(at_once);
  }
  for (const Json& container : field(pod_spec, {"containers"})) {
    add_to(lasting, requested(container));
  }
  reach(lasting);
  for (const auto& [name, quantity] : field(pod_spec, {"resources", "requests"}).items()) {
    peak[name] = thousandths_of(quantity);
  }
  return peak;
}

}  // namespace rankrun::kube
