#include "operator/api/values.h"

#include "operator/api/limits.h"
#include "operator/api/placeholders.h"
#include "operator/api/uri_syntax.h"

namespace rankrun {

std::string read_c_text(const Field& field, size_t max_length) {
  std::string text = field.text(max_length);
  if (text.contains('\0')) field.refuse("must not hold a NUL character");
  return text;
}

std::string read_uri(const Field& field, std::string_view job_name, int last_rank) {
  std::string uri = field.text(kMaxUriLength);
  std::string expanded;
  try {
    expanded = UriTemplate(uri).expand(job_name, last_rank);
    check_uri(expanded);
  } catch (const Error& error) {
    field.refuse("{}", error.what());
  }
  if (expanded.size() > kMaxUriLength) {
    field.refuse("may not be more than {} bytes with its placeholders filled in", kMaxUriLength);
  }
  return uri;
}

std::string read_shared_uri(const Field& field, std::string_view job_name) {
  std::string uri = read_uri(field, job_name, 0);
  if (UriTemplate(uri).has_rank()) field.refuse("is one for the whole job, so cannot use {{rank}}");
  return uri;
}

}  // namespace rankrun
