#include "operator/api/uris.h"

#include "operator/api/placeholders.h"
#include "operator/api/uri_syntax.h"

namespace rankrun {
namespace {

std::optional<std::string> shard_uri(const Job& job, const std::vector<std::string>& uris,
                                     int rank) {
  if (uris.empty()) return std::nullopt;
  return UriTemplate(uris.at(uris.size() == 1 ? 0 : rank)).expand(job.name, rank);
}

// The deepest folder that is free of placeholders, with its slash; "" for the working folder.
std::optional<std::string> fixed_folder(const std::string& output) {
  const std::string prefix = UriTemplate(output).fixed_prefix();
  const UriParts parts = split_uri(prefix);
  const bool has_folder = parts.scheme_name.empty() || !parts.path.empty();
  if (parts.scheme == Scheme::Http || !has_folder) return std::nullopt;
  return prefix.substr(0, prefix.rfind('/') + 1);
}

}  // namespace

std::string shared_uri(const Job& job, const std::string& uri) {
  return UriTemplate(uri).expand(job.name, 0);
}

std::string module_uri(const Job& job) { return shared_uri(job, job.spec.module); }

std::optional<std::string> input_uri(const Job& job, int rank) {
  return shard_uri(job, job.spec.inputs, rank);
}

std::optional<std::string> output_uri(const Job& job, int rank) {
  return shard_uri(job, job.spec.outputs, rank);
}

std::optional<std::string> report_uri(const Job& job) {
  if (!job.spec.report.empty()) return shared_uri(job, job.spec.report);
  for (const std::string& output : job.spec.outputs) {
    if (const auto folder = fixed_folder(output)) return *folder + job.name + ".report.json";
  }
  return std::nullopt;
}

}  // namespace rankrun
