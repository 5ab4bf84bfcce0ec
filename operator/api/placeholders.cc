#include "operator/api/placeholders.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "operator/api/field.h"
#include "operator/base/text.h"

namespace rankrun {
namespace {

constexpr int kMaxWidth = 20;

// The width that "{rank}" or "{rank:05}" pads to. Empty for any other word.
std::optional<int> rank_width(std::string_view word) {
  constexpr std::string_view kPadded = "{rank:0";
  if (word == "{rank}") return 0;
  if (!word.starts_with(kPadded)) return std::nullopt;
  int width = 0;
  const char* end = std::from_chars(&word[kPadded.size()], &word.back(), width).ptr;
  if (end != &word.back() || width < 1 || width > kMaxWidth) return std::nullopt;
  return width;
}

[[noreturn]] void refuse(std::string_view uri, std::string_view word) {
  // Braces in a password or a query may hold part of a secret.
  const bool plain = word.find_first_of("/@") == word.npos && redact_uri(uri).contains(word);
  throw Error(Reason::InvalidSpec,
              "unknown placeholder{}; use {{rank}}, a padded {{rank:05}} or {{job}}, and write a "
              "plain brace twice",
              plain ? " " + in_quotes(word) : "");
}

}  // namespace

UriTemplate::UriTemplate(std::string_view text) : parts_(1) {
  for (std::string_view rest = text; !rest.empty();) {
    const bool doubled = rest.starts_with("{{") || rest.starts_with("}}");
    if (doubled || (rest[0] != '{' && rest[0] != '}')) {
      parts_.back().text += rest[0];
      rest.remove_prefix(doubled ? 2 : 1);
      continue;
    }
    const size_t close = rest.find('}');
    const std::string_view word = rest.substr(0, close == rest.npos ? 1 : close + 1);
    if (word == "{job}") {
      parts_.back().placeholder = Placeholder::Job;
    } else if (const auto width = rank_width(word)) {
      parts_.back().placeholder = Placeholder::Rank;
      parts_.back().width = *width;
    } else {
      refuse(text, word);
    }
    parts_.emplace_back();
    rest.remove_prefix(word.size());
  }
}

bool UriTemplate::has_rank() const {
  return std::ranges::contains(parts_, Placeholder::Rank, &Part::placeholder);
}

std::string UriTemplate::expand(std::string_view job_name, int rank) const {
  const std::string digits = std::to_string(rank);
  std::string uri;
  for (const Part& part : parts_) {
    uri += part.text;
    if (part.placeholder == Placeholder::Job) uri += job_name;
    if (part.placeholder == Placeholder::Rank) {
      uri.append(std::max<size_t>(part.width, digits.size()) - digits.size(), '0').append(digits);
    }
  }
  return uri;
}

}  // namespace rankrun
