#include "common/api/yaml.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <sstream>

#include <nlohmann/json.hpp>

#include "common/api/json.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace rankrun::inline api {
namespace {

bool is_high_surrogate(char32_t unit) { return unit >> 10 == 0xD800 >> 10; }
bool is_low_surrogate(char32_t unit) { return unit >> 10 == 0xDC00 >> 10; }

void append_utf8(std::string& text, char32_t code) {
  const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  const unsigned lead = more == 0 ? 0 : 0xFF80U >> more;
  text += static_cast<char>(lead | code >> (6 * more));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit_at = [&](size_t i) -> char32_t {
    if (i + 1 >= bytes.size()) return 0xFFFD;
    const auto first = static_cast<uint8_t>(bytes[i]);
    const auto second = static_cast<uint8_t>(bytes[i + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t i = 0; i < bytes.size(); i += 2) {
    char32_t code = unit_at(i);
    if (is_high_surrogate(code) && is_low_surrogate(unit_at(i + 2))) {
      i += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(i) & 0x3FF));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes.substr(2), /*big_endian=*/false);
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes.substr(2), /*big_endian=*/true);
  return std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

// Like kubectl, it replaces bytes that are not UTF-8 and refuses control characters.
std::string decode(std::string_view bytes) {
  std::string text;
  char previous = 0;
  for (const char c : to_utf8(bytes)) {
    const auto code = static_cast<uint8_t>(c);
    if (code < ' ' && c != '\t' && c != '\n' && c != '\r') {
      throw Error(Reason::InvalidSpec, "line {}: control character {:#04x}; is this a text file?",
                  std::ranges::count(text, '\n') + 1, code);
    }
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
    previous = c;
  }
  if (!text.ends_with('\n')) text += '\n';
  return printable(text, SIZE_MAX);
}

// JSON is YAML, except that it writes a character beyond U+FFFF as two escapes.
std::string json_as_yaml(std::string_view json) {
  constexpr size_t kPairLength = 12;
  std::string yaml;
  while (!json.empty()) {
    const bool pair =
        json.starts_with("\\u") &&
        is_high_surrogate(std::stoul(std::string(json.substr(2, 4)), nullptr, /*base=*/16));
    const std::string_view piece = json.substr(0, pair ? kPairLength : json[0] == '\\' ? 2 : 1);
    if (pair) {
      yaml += Json::parse(fmt::format("\"{}\"", piece)).get<std::string>();
    } else {
      yaml += piece;
    }
    json.remove_prefix(piece.size());
  }
  return yaml += '\n';
}

// Empty if the text does not begin with JSON, or goes on with more YAML documents.
std::optional<std::vector<Document>> split_json(const std::string& text) {
  std::vector<Document> documents;
  std::istringstream stream(text);
  int line = 1;
  for (size_t start = 0; (stream >> std::ws).peek() == '{';) {
    try {
      Json object;
      stream >> object;
    } catch (const Json::exception&) {
      if (documents.empty()) return std::nullopt;
      documents.push_back({text.substr(start), line});  // The YAML parser names the fault.
      return documents;
    }
    const size_t end = stream.tellg();
    const std::string_view json = std::string_view(text).substr(start, end - start);
    documents.push_back({json_as_yaml(json), line});
    line += std::ranges::count(json, '\n');
    start = end;
  }
  if (!stream.eof()) return std::nullopt;
  return documents;
}

// The first character of a line of UTF-8 that YAML 1.1 forbids, or takes for a line break.
std::optional<unsigned> find_hidden_character(std::string_view line) {
  for (; !line.empty(); line.remove_prefix(1)) {
    if (line[0] == '\x7F') return 0x7F;
    if (line[0] == '\xC2' && static_cast<uint8_t>(line[1]) < 0xA0) return line[1] & 0xFF;
    if (line.starts_with("\u2028")) return 0x2028;
    if (line.starts_with("\u2029")) return 0x2029;
  }
  return std::nullopt;
}

// What yaml-cpp would silently read in another way than kubectl. At a "%" it ends the document.
void check_yaml_line(std::string_view line, int number) {
  if (const auto code = find_hidden_character(line)) {
    throw Error(Reason::InvalidSpec,
                R"(line {0}: hidden character U+{1:04X}; remove it, or write "\u{1:04x}")", number,
                *code);
  }
  if (line.starts_with('%')) {
    throw Error(Reason::InvalidSpec, R"(line {}: a line cannot begin with "%")", number);
  }
}

std::vector<Document> split_yaml(std::string_view text) {
  std::vector<Document> documents(1);
  int number = 0;
  for (const auto piece : std::views::split(text.substr(0, text.size() - 1), '\n')) {
    const std::string_view line(piece);
    check_yaml_line(line, ++number);
    if (!line.starts_with("---")) {
      documents.back().text.append(line) += '\n';
      continue;
    }
    const size_t more = line.find_first_not_of(" \t", 3);
    if (more != line.npos && line[more] != '#') {
      throw Error(Reason::InvalidSpec, "line {}: only a comment may follow \"---\"", number);
    }
    documents.push_back({.first_line = number + 1});
  }
  return documents;
}

}  // namespace

std::vector<Document> split_documents(std::string_view bytes) {
  const std::string text = decode(bytes);
  if (auto documents = split_json(text)) return std::move(*documents);
  return split_yaml(text);
}

}  // namespace rankrun::inline api
