#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "worker/protocol/messages.h"

// Any plain struct as bytes, so that a message needs no code of its own. Numbers are little-endian,
// and a struct is its fields in order. A string, list or map starts with its count, an optional
// with a flag, and a variant with its index. A frame is a length and then such bytes. Counts and
// lengths have 32 bits.
namespace rankrun::worker::inline protocol {

inline constexpr size_t kMaxMessageBytes = size_t{64} << 20;

namespace wire {

template <typename Value, template <typename...> typename Kind>
inline constexpr bool kIs = false;
template <template <typename...> typename Kind, typename... Parts>
inline constexpr bool kIs<Kind<Parts...>, Kind> = true;

struct AnyField {
  template <typename Field>
  operator Field() const;
};

template <typename Struct, typename... Fields>
consteval int count_fields() {
  if constexpr (requires { Struct{Fields{}..., AnyField{}}; }) {
    return count_fields<Struct, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

template <typename Struct>
auto fields_of([[maybe_unused]] Struct& value) {
  constexpr int count = count_fields<std::remove_const_t<Struct>>();
  if constexpr (count == 0) {
    return std::tie();
  } else if constexpr (count == 1) {
    auto& [a] = value;
    return std::tie(a);
  } else if constexpr (count == 2) {
    auto& [a, b] = value;
    return std::tie(a, b);
  } else if constexpr (count == 3) {
    auto& [a, b, c] = value;
    return std::tie(a, b, c);
  } else if constexpr (count == 4) {
    auto& [a, b, c, d] = value;
    return std::tie(a, b, c, d);
  } else if constexpr (count == 5) {
    auto& [a, b, c, d, e] = value;
    return std::tie(a, b, c, d, e);
  } else if constexpr (count == 6) {
    auto& [a, b, c, d, e, f] = value;
    return std::tie(a, b, c, d, e, f);
  } else if constexpr (count == 7) {
    auto& [a, b, c, d, e, f, g] = value;
    return std::tie(a, b, c, d, e, f, g);
  } else if constexpr (count == 8) {
    auto& [a, b, c, d, e, f, g, h] = value;
    return std::tie(a, b, c, d, e, f, g, h);
  } else if constexpr (count == 9) {
    auto& [a, b, c, d, e, f, g, h, i] = value;
    return std::tie(a, b, c, d, e, f, g, h, i);
  } else {
    auto& [a, b, c, d, e, f, g, h, i, j] = value;
    return std::tie(a, b, c, d, e, f, g, h, i, j);
  }
}

Error malformed();
std::string_view take_bytes(std::string_view& bytes, size_t count);

// A list of ranks goes as its runs, and a failure goes as presentable() makes it.
void write(std::string& bytes, const std::vector<int>& ranks);
void read(std::string_view& bytes, std::vector<int>& ranks);
void write(std::string& bytes, const Failure& failure);
void read(std::string_view& bytes, Failure& failure);

template <typename Value>
void write(std::string& bytes, const Value& value) {
  if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (kIs<Value, std::optional>) {
    write(bytes, value.has_value());
    if (value) write(bytes, *value);
  } else if constexpr (kIs<Value, std::variant>) {
    write(bytes, static_cast<uint8_t>(value.index()));
    std::visit([&](const auto& held) { write(bytes, held); }, value);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    write(bytes, static_cast<uint32_t>(value.size()));
    bytes += value;
  } else if constexpr (requires { value.size(); }) {
    write(bytes, static_cast<uint32_t>(value.size()));
    for (const auto& element : value) write(bytes, element);
  } else if constexpr (kIs<Value, std::pair>) {
    write(bytes, value.first);
    write(bytes, value.second);
  } else {
    std::apply([&](const auto&... fields) { (write(bytes, fields), ...); }, fields_of(value));
  }
}

template <typename Value>
Value take(std::string_view& bytes);

// No memory is taken for elements before their bytes are seen.
template <typename Value>
void read(std::string_view& bytes, Value& value) {
  if constexpr (std::is_same_v<Value, bool>) {
    value = take<uint8_t>(bytes) != 0;
  } else if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
    take_bytes(bytes, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  } else if constexpr (kIs<Value, std::optional>) {
    if (take<bool>(bytes)) read(bytes, value.emplace());
  } else if constexpr (kIs<Value, std::variant>) {
    [&]<size_t... Indices>(size_t index, std::index_sequence<Indices...>) {
      if (index >= sizeof...(Indices)) throw malformed();
      ((index == Indices ? read(bytes, value.template emplace<Indices>()) : void()), ...);
    }(take<uint8_t>(bytes), std::make_index_sequence<std::variant_size_v<Value>>());
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = take_bytes(bytes, take<uint32_t>(bytes));
  } else if constexpr (kIs<Value, std::map>) {
    for (auto left = take<uint32_t>(bytes); left > 0; --left) {
      read(bytes, value[take<typename Value::key_type>(bytes)]);
    }
  } else if constexpr (kIs<Value, std::vector>) {
    for (auto left = take<uint32_t>(bytes); left > 0; --left) read(bytes, value.emplace_back());
  } else if constexpr (kIs<Value, std::pair>) {
    read(bytes, value.first);
    read(bytes, value.second);
  } else {
    std::apply([&](auto&... fields) { (read(bytes, fields), ...); }, fields_of(value));
  }
}

template <typename Value>
Value take(std::string_view& bytes) {
  Value value{};
  read(bytes, value);
  return value;
}

}  // namespace wire

template <typename Value>
std::string encode(const Value& value) {
  std::string bytes;
  wire::write(bytes, value);
  return bytes;
}

// Throws SystemError unless the bytes are exactly one such value.
template <typename Value>
Value decode(std::string_view bytes) {
  auto value = wire::take<Value>(bytes);
  if (!bytes.empty()) throw wire::malformed();
  return value;
}

// Throws SystemError past kMaxMessageBytes.
std::string framed(const std::string& bytes);

// Takes the first frame's content off `bytes`, if all of it is there. Throws SystemError for one
// longer than `limit` as soon as its length is known.
std::optional<std::string_view> take_frame(std::string_view& bytes, size_t limit);

// Calls the one of the functions that takes what the variant holds.
template <typename Variant, typename... Functions>
void match(Variant&& variant, Functions... functions) {
  struct Overloads : Functions... {
    using Functions::operator()...;
  };
  std::visit(Overloads{std::move(functions)...}, std::forward<Variant>(variant));
}

}  // namespace rankrun::worker::inline protocol
