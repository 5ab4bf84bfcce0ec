#include "common/api/yaml.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <optional>
#include <set>
#include <string>

#include "common/api/field.h"
#include "common/api/limits.h"
#include "common/base/text.h"

namespace rankrun::inline api {
namespace {

constexpr auto kTrue = std::to_array<std::string_view>(
    {"y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"});
constexpr auto kFalse = std::to_array<std::string_view>(
    {"n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"});
constexpr auto kInfinite = std::to_array<std::string_view>({".inf", ".Inf", ".INF"});
constexpr auto kNotANumber = std::to_array<std::string_view>({".nan", ".NaN", ".NAN"});

template <typename Number, typename... Base>
std::optional<Number> parse_all(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

std::optional<uint64_t> parse_unsigned(std::string_view digits) {
  if (digits.size() < 2 || digits[0] != '0') return parse_all<uint64_t>(digits, 10);
  if (digits[1] == 'x' || digits[1] == 'X') return parse_all<uint64_t>(digits.substr(2), 16);
  if (digits[1] == 'o' || digits[1] == 'O') return parse_all<uint64_t>(digits.substr(2), 8);
  if (digits[1] == 'b' || digits[1] == 'B') return parse_all<uint64_t>(digits.substr(2), 2);
  return parse_all<uint64_t>(digits, 8);
}

// kubectl writes a whole float with no point, so that the API server reads an integer.
Json from_float(double number) {
  const bool whole = number == std::floor(number) && std::abs(number) < 0x1p63;
  return whole ? Json(static_cast<int64_t>(number)) : Json(number);
}

bool begins_number(std::string_view text) {
  return !text.empty() && (text[0] == '.' || (text[0] >= '0' && text[0] <= '9'));
}

constexpr int kMaxDepth = 100;

// What a file may expand to through its aliases, counting each value as its text and kValueCost.
constexpr size_t kExpansionBudget = 8 * kMaxManifestBytes;
constexpr size_t kValueCost = 16;

[[noreturn]] void refuse(const YAML::Node& node, const std::string& cause) {
  throw YAML::Exception(node.Mark(), cause);
}

// yaml-cpp turns the escapes \N and \_ into Latin-1. All else that it gives is UTF-8.
std::string text_of(const YAML::Node& node) {
  std::string text;
  int following = 0;
  for (const char c : node.Scalar()) {
    const int ones = std::countl_one(static_cast<uint8_t>(c));
    if (ones == 1 && following == 0) text += '\xC2';
    following = ones > 1 ? ones - 1 : std::max(following - 1, 0);
    text += c;
  }
  return text;
}

Json scalar_of(const YAML::Node& node) {
  constexpr std::string_view kStandard = "tag:yaml.org,2002:";
  const std::string& tag = node.Tag();
  const std::string type = tag.starts_with(kStandard) ? tag.substr(kStandard.size()) : "";
  if (type == "null") return nullptr;
  if (type == "binary") {
    const std::vector<unsigned char> bytes = YAML::DecodeBase64(node.Scalar());
    return printable(std::string(bytes.begin(), bytes.end()), SIZE_MAX);
  }
  if (tag != "?" && type != "int" && type != "float" && type != "bool") return text_of(node);

  Json value = resolve_plain_scalar(node.Scalar());
  if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    refuse(node, "JSON has no infinity or NaN; quote it if it is text");
  }
  if (tag != "?" && (type == "bool" ? !value.is_boolean() : !value.is_number())) {
    refuse(node, "the value does not fit its tag !!" + type);
  }
  return value;
}

std::string key_of(const YAML::Node& node) {
  if (!node.IsScalar()) {
    refuse(node, "a key must be a word; quote any value that begins with a brace");
  }
  const Json key = scalar_of(node);
  return key.is_string() ? key.get<std::string>() : key.dump();
}

// Turns the documents of one file into JSON. Throws YAML::Exception.
class Converter {
 public:
  Json convert(const YAML::Node& node, int depth = 0) {
    if (depth > kMaxDepth) refuse(node, "nested too deeply");
    spend(node);
    if (node.IsMap()) return convert_map(node, depth);
    if (node.IsScalar()) return scalar_of(node);
    if (!node.IsSequence()) return nullptr;
    Json list = Json::array();
    for (const auto& item : node) list.push_back(convert(item, depth + 1));
    return list;
  }

 private:
  Json convert_map(const YAML::Node& node, int depth) {
    Json map = Json::object();
    std::set<std::string> written;
    for (const auto& member : node) {
      spend(member.first);
      const std::string key = key_of(member.first);
      Json value = convert(member.second, depth + 1);
      if (key == "<<" && member.first.Tag() != "!") {
        merge(map, std::move(value), member.first);
      } else if (written.insert(key).second) {
        map[key] = std::move(value);
      } else {
        refuse(member.first, "duplicate key " + in_quotes(key));
      }
    }
    return map;
  }

  // As in kubectl, a merge overrides the keys above it, and the first of several maps wins.
  static void merge(Json& map, Json sources, const YAML::Node& where) {
    if (!sources.is_array()) sources = Json::array({std::move(sources)});
    for (size_t i = sources.size(); i-- > 0;) {
      if (!sources[i].is_object()) refuse(where, "<< needs a map, or a list of maps");
      // The smaller moves into the larger, or merges within merges would take quadratic time.
      auto& source = sources[i].get_ref<Json::object_t&>();
      auto& target = map.get_ref<Json::object_t&>();
      if (source.size() > target.size()) {
        source.merge(target);
        source.swap(target);
      } else {
        for (auto& [key, value] : source) target[key] = std::move(value);
      }
    }
  }

  void spend(const YAML::Node& node) {
    spent_ += kValueCost + node.Scalar().size();
    if (spent_ > kExpansionBudget) refuse(node, "the file expands to too many values");
  }

  size_t spent_ = 0;
};

bool leads_to(std::string_view path, std::string_view target) {
  return target.starts_with(path) &&
         (target.size() == path.size() || target[path.size()] == '.' || target[path.size()] == '[');
}

// Where the field at `target` is written, or else the nearest field that encloses it.
std::optional<YAML::Mark> find_field(const YAML::Node& node, const std::string& path,
                                     std::string_view target) {
  std::optional<YAML::Mark> found;
  size_t index = 0;
  for (const auto& child : node) {
    const bool is_map = node.IsMap();
    const std::string inner =
        is_map ? member_path(path, key_of(child.first)) : item_path(path, index++);
    if (!leads_to(inner, target)) continue;
    const YAML::Mark mark = is_map ? child.first.Mark() : child.Mark();
    if (inner == target) return mark;
    found = find_field(is_map ? child.second : YAML::Node(child), inner, target).value_or(mark);
  }
  return found;
}

std::string explain(const YAML::Exception& error) {
  namespace message = YAML::ErrorMsg;
  if (dynamic_cast<const YAML::DeepRecursion*>(&error) != nullptr) return "nested too deeply";
  if (error.msg == message::DOC_IN_SCALAR) return "a quote is still open at the document's end";
  if (error.msg == message::END_OF_SEQ_FLOW) {
    return "a list is not closed; inside [...], quote any URI that has a brace or a \"?\"";
  }
  if (error.msg == message::END_OF_MAP || error.msg == message::MAP_VALUE) {
    return error.msg + "; check the indentation and the quotes";
  }
  return printable(redact_text(error.msg), 200);
}

}  // namespace

Json resolve_plain_scalar(std::string_view text) {
  if (std::ranges::contains(kTrue, text)) return true;
  if (std::ranges::contains(kFalse, text)) return false;
  if (std::ranges::contains(kNotANumber, text)) return NAN;

  const bool negative = text.starts_with('-');
  const bool has_sign = negative || text.starts_with('+');
  std::string digits(text.substr(has_sign ? 1 : 0));
  if (std::ranges::contains(kInfinite, digits)) return INFINITY;
  if (!has_sign && !begins_number(digits)) return text;
  std::erase(digits, '_');
  if (!begins_number(digits)) return text;

  if (const auto integer = parse_unsigned(digits)) {
    if (!negative) return *integer;
    if (*integer <= uint64_t{1} << 63) return static_cast<int64_t>(-*integer);
  }
  if (const auto real = parse_all<double>(digits)) return from_float(negative ? -*real : *real);
  return text;
}

void read_documents(std::string_view bytes, const std::function<void(const Json&)>& visit) {
  Converter converter;
  for (const Document& document : split_documents(bytes)) {
    if (document.text.empty()) continue;
    const auto at = [&](const YAML::Mark& mark) {
      const int last = static_cast<int>(std::ranges::count(document.text, '\n')) - 1;
      return fmt::format("line {}", document.first_line + std::clamp(mark.line, 0, last));
    };
    YAML::Node root;
    try {
      // Without the end marker, yaml-cpp accepts a quote that is never closed.
      root.reset(YAML::Load(document.text + "...\n"));
      const Json object = converter.convert(root);
      if (object.is_null()) continue;
      if (!object.is_object()) refuse(root, "a document must be an object with a kind");
      visit(object);
    } catch (const YAML::Exception& error) {
      throw Error(Reason::InvalidSpec, "{}: {}", at(error.mark), explain(error));
    } catch (const FieldError& error) {
      throw error.within(at(find_field(root, "", error.path()).value_or(root.Mark())));
    }
  }
}

}  // namespace rankrun::inline api
