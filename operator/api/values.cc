#include "operator/api/values.h"

#include "operator/api/limits.h"
#include "operator/api/placeholders.h"
#include "operator/api/uri_syntax.h"
#include "operator/base/text.h"

namespace rankrun {
namespace {

std::string read_uri(const Field& field, const UriScope& scope) {
  std::string uri = field.text(kMaxUriLength);
  std::string expanded;
  try {
    const UriTemplate parts(uri);
    if (parts.has_item() && !scope.longest_item) {
      throw Error(Reason::InvalidSpec, "uses {{item}}, but the job has no items");
    }
    expanded = parts.expand(scope.job_name, scope.last_rank, scope.longest_item.value_or(""));
    check_uri(expanded);
  } catch (const Error& error) {
    field.refuse("{}", error.what());
  }
  if (expanded.size() > kMaxUriLength) {
    field.refuse("may not be more than {} bytes with its placeholders filled in", kMaxUriLength);
  }
  return uri;
}

}  // namespace

std::string read_c_text(const Field& field, size_t max_length) {
  std::string text = field.text(max_length);
  if (text.contains('\0')) field.refuse("must not hold a NUL character");
  return text;
}

std::vector<std::string> read_shard_uris(const Field& field, const UriScope& scope) {
  std::vector<std::string> uris;
  if (!field) return uris;
  for (const Field& item : field.items(kMaxUrisPerList)) uris.push_back(read_uri(item, scope));
  const int ranks = scope.last_rank + 1;
  if (std::ssize(uris) != ranks && !(uris.size() == 1 && UriTemplate(uris[0]).has_rank())) {
    field.refuse("has {} for {}{}; give one URI for each rank, or one URI with {{rank}}",
                 counted(std::ssize(uris), "URI"), counted(ranks, "rank"),
                 scope.longest_item ? " in each group" : "");
  }
  return uris;
}

std::string read_shared_uri(const Field& field, const UriScope& scope) {
  std::string uri = read_uri(field, scope);
  if (UriTemplate(uri).has_rank()) field.refuse("is one for the whole job, so cannot use {{rank}}");
  return uri;
}

void require_item(const Field& field, const UriScope& scope) {
  if (scope.longest_item && !UriTemplate(field.text()).has_item()) {
    field.refuse("must hold {{item}}, or the items would write to the same place");
  }
}

}  // namespace rankrun
