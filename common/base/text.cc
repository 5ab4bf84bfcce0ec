#include "common/base/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace rankrun::inline base {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Levenshtein distance.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

// The JSON library is the one at hand that replaces malformed UTF-8.
std::string valid_utf8(std::string_view text) {
  using Json = nlohmann::json;
  return Json::parse(json_text(Json(text)));
}

}  // namespace

std::string redact_uri(std::string_view uri) {
  const size_t separator = uri.find("://");
  if (separator == kNone) return std::string(uri);
  const std::string scheme = lower(uri.substr(0, separator));
  if (scheme == "file") return std::string(uri);

  std::string_view rest = uri.substr(separator + 3);
  if (scheme != "s3" && scheme != "client") rest = rest.substr(0, rest.find_first_of("?#"));
  const size_t user_end = rest.substr(0, rest.find('/')).rfind('@');
  if (user_end != kNone) rest.remove_prefix(user_end + 1);
  return fmt::format("{}{}", uri.substr(0, separator + 3), rest);
}

std::string redact_text(std::string_view text) {
  const std::string folded = lower(text);
  std::string result;
  size_t done = 0;
  for (size_t start = 0; (start = folded.find("http", start)) != kNone; ++start) {
    const std::string_view rest = std::string_view(folded).substr(start);
    if (!rest.starts_with("http://") && !rest.starts_with("https://")) continue;
    const size_t end = std::min(text.find_first_of(" \t\r\n\"'<>", start), text.size());
    result += text.substr(done, start - done);
    result += redact_uri(text.substr(start, end - start));
    done = end;
    start = end - 1;
  }
  return result += text.substr(done);
}

std::string printable(std::string_view text, size_t limit) {
  constexpr std::string_view kGap = " [...] ";
  std::string valid = valid_utf8(text);
  if (valid.size() <= limit) return valid;

  const auto continues = [&](size_t i) { return i < valid.size() && (valid[i] & 0xC0) == 0x80; };
  const size_t half = (std::max(limit, kGap.size()) - kGap.size()) / 2;
  size_t head = half;
  size_t tail = valid.size() - half;
  while (continues(head)) --head;
  while (continues(tail)) ++tail;
  return valid.replace(head, tail - head, kGap.substr(0, limit));
}

std::string visible(std::string_view text) {
  const std::string valid = valid_utf8(text);
  std::string shown;
  for (size_t i = 0; i < valid.size(); ++i) {
    const auto byte = static_cast<unsigned char>(valid[i]);
    if (byte == 0xc2 && static_cast<unsigned char>(valid[i + 1]) < 0xa0) {
      shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(valid[++i]));
    } else if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f) {
      shown += fmt::format("\\u{:04x}", byte);
    } else {
      shown += valid[i];
    }
  }
  return shown;
}

std::optional<std::string> closest(std::string_view word, std::span<const std::string> candidates) {
  std::optional<std::string> best;
  size_t best_distance = std::clamp<size_t>(word.size() / 2, 1, 3) + 1;
  const std::string folded = lower(word);
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(folded, lower(candidate));
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string lower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), [](unsigned char c) { return std::tolower(c); });
  return result;
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string counted(long long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string name_ranks(const std::vector<int>& ranks) {
  constexpr int kMostRuns = 8;
  std::string text = ranks.size() == 1 ? "rank" : "ranks";
  size_t begin = 0;
  for (int runs = 0; begin < ranks.size() && runs < kMostRuns; ++runs) {
    text += fmt::format("{} {}", runs == 0 ? "" : ",", ranks[begin]);
    size_t end = begin + 1;
    while (end < ranks.size() && ranks[end] == ranks[end - 1] + 1) ++end;
    const bool is_range = end - begin > 2;
    if (is_range) text += fmt::format(" to {}", ranks[end - 1]);
    begin = is_range ? end : begin + 1;
  }
  if (begin < ranks.size()) text += fmt::format(" and {} more", ranks.size() - begin);
  return text;
}

std::string_view scheme_name_of(std::string_view uri) {
  const std::string_view name = uri.substr(0, uri.find("://"));
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '+' || c == '.' || c == '-';
  };
  return name.size() < uri.size() && std::ranges::all_of(name, is_allowed) ? name : "";
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool escape = text.size() >= 3 && text[0] == '%' &&
                        std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1 &&
                        byte != 0;
    decoded += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

std::string endpoint_of(std::string_view host, std::string_view port) {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace rankrun::inline base
