#include "common/api/field.h"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "common/base/text.h"

namespace rankrun::inline api {
namespace {

// A key can be a whole URL, when a stray colon or brace turns one into a map.
std::string shown(std::string_view word) { return printable(redact_text(redact_uri(word)), 100); }

std::string_view kind_of(const Json& value) {
  if (value.is_object()) return "an object";
  if (value.is_array()) return "an array";
  if (value.is_string()) return "a string";
  return value.is_boolean() ? "a boolean" : "a number";
}

std::string suggestion(std::string_view word, const std::vector<std::string>& choices) {
  if (const auto near = closest(shown(word), choices)) {
    return fmt::format("did you mean \"{}\"?", *near);
  }
  return fmt::format("the choices are {}", fmt::join(choices, ", "));
}

}  // namespace

std::string member_path(std::string_view parent, std::string_view key) {
  const bool plain = key.size() <= 100 && !key.contains("://") &&
                     std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; });
  // Escapes show what an editor hides, such as a no-break space that was pasted as an indent.
  return fmt::format("{}{}{}", parent, parent.empty() ? "" : ".",
                     plain ? std::string(key) : fmt::format("{:?}", shown(key)));
}

std::string item_path(std::string_view parent, size_t index) {
  return fmt::format("{}[{}]", parent, index);
}

std::string in_quotes(std::string_view word) { return Json(shown(word)).dump(); }

Field::operator bool() const { return value_ != nullptr && !value_->is_null(); }

Field Field::operator[](std::string_view key) const {
  if (!*this) return {nullptr, member_path(path_, key)};
  if (!value_->is_object()) refuse_type("an object");
  const auto found = value_->find(key);
  return {found == value_->end() ? nullptr : &*found, member_path(path_, key)};
}

std::vector<std::string> Field::keys() const {
  std::vector<std::string> keys;
  if (!*this) return keys;
  if (!value_->is_object()) refuse_type("an object");
  for (const auto& member : value_->get_ref<const Json::object_t&>()) keys.push_back(member.first);
  return keys;
}

void Field::allow_only(const std::vector<std::string>& known) const {
  for (const std::string& key : keys()) {
    if (!std::ranges::contains(known, key)) {
      (*this)[key].refuse("unknown field; {}", suggestion(key, known));
    }
  }
}

std::vector<Field> Field::items(size_t max_count) const {
  std::vector<Field> items;
  if (!*this) return items;
  if (!value_->is_array()) refuse_type("an array", "; write it as [...]");
  if (value_->size() > max_count) {
    refuse("must have at most {} items, not {}", max_count, value_->size());
  }
  for (const Json& item : *value_) items.push_back({&item, item_path(path_, items.size())});
  return items;
}

std::string Field::text(size_t max_length) const {
  if (!present().is_string()) refuse_type("a string", value_->is_array() ? "" : "; quote it");
  const auto& text = value_->get_ref<const std::string&>();
  const size_t length = std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
  if (length > max_length) refuse("may not be more than {} characters, not {}", max_length, length);
  return text;
}

bool Field::is_text() const { return present().is_string(); }

std::string Field::one_of(const std::vector<std::string>& choices) const {
  std::string word = text();
  if (!std::ranges::contains(choices, word)) {
    refuse("unsupported value {}; {}", in_quotes(word), suggestion(word, choices));
  }
  return word;
}

int64_t Field::integer(int64_t min, int64_t max) const {
  if (!present().is_number()) refuse_type("an integer");
  // kubectl sends 4.0 and 1e3 as integers. Every bound in use is exact as a double.
  const auto number = value_->get<double>();
  if (number != std::floor(number)) refuse("must be an integer, not {}", number);
  if (number < static_cast<double>(min)) refuse("must be at least {}, not {}", min, number);
  if (number > static_cast<double>(max)) refuse("must be at most {}, not {}", max, number);
  return static_cast<int64_t>(number);
}

int64_t Field::wide_integer() const {
  constexpr int64_t kExactInDouble = int64_t{1} << 53;
  if (!present().is_number_integer()) return integer(-kExactInDouble, kExactInDouble);
  if (value_->is_number_unsigned() && value_->get<uint64_t>() > INT64_MAX) {
    refuse("must be at most {}", INT64_MAX);
  }
  return value_->get<int64_t>();
}

double Field::number() const {
  if (!present().is_number()) refuse_type("a number");
  return value_->get<double>();
}

bool Field::boolean() const {
  if (!present().is_boolean()) refuse_type("a boolean");
  return value_->get<bool>();
}

std::string Field::json_text() const { return present().dump(); }

const Json& Field::present() const {
  if (!*this) refuse("is required");
  return *value_;
}

void Field::refuse_type(std::string_view wanted, std::string_view mend) const {
  refuse("must be {}, not {}{}", wanted, kind_of(*value_), mend);
}

}  // namespace rankrun::inline api
