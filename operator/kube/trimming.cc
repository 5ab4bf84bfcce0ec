#include "operator/kube/trimming.h"

#include <algorithm>

namespace rankrun::kube {
namespace {

// These take the place of the opening character, and give that of the closing one or the text's
// end.

size_t end_of_string(std::string_view json, size_t at) {
  for (++at; at < json.size() && json[at] != '"';) at += json[at] == '\\' ? 2 : 1;
  return std::min(at, json.size());
}

size_t end_of_list(std::string_view json, size_t at) {
  for (int depth = 0; at < json.size(); ++at) {
    if (json[at] == '"') {
      at = end_of_string(json, at);
    } else if (json[at] == '[') {
      ++depth;
    } else if (json[at] == ']' && --depth == 0) {
      return at;
    }
  }
  return json.size();
}

}  // namespace

std::string with_empty_lists(std::string_view json, std::span<const std::string_view> keys) {
  std::string kept;
  size_t copied = 0;
  for (size_t at = 0; (at = json.find('"', at)) != json.npos; ++at) {
    const size_t start = at + 1;
    at = end_of_string(json, at);
    if (!json.substr(at).starts_with("\":[") ||
        !std::ranges::contains(keys, json.substr(start, at - start))) {
      continue;
    }
    kept += json.substr(copied, at + 3 - copied);
    copied = at = end_of_list(json, at + 2);
  }
  return kept.append(json.substr(copied));
}

}  // namespace rankrun::kube
