#include "operator/api/collisions.h"

#include <string>
#include <unordered_map>
#include <vector>

#include "operator/api/field.h"
#include "operator/api/placeholders.h"
#include "operator/api/uri_syntax.h"
#include "operator/api/uris.h"
#include "operator/base/text.h"

namespace rankrun {
namespace {

// One use of a URI, and the field that asks for it.
struct Use {
  std::string path;
  std::string role;
  std::string uri;
};

template <typename Visit>
void visit_shards(const Job& job, const std::vector<std::string>& uris, std::string_view noun,
                  Visit visit) {
  if (uris.empty()) return;
  const std::vector<UriTemplate> templates(uris.begin(), uris.end());
  for (int rank = 0; rank < job.spec.ranks; ++rank) {
    const size_t index = uris.size() == 1 ? 0 : rank;
    visit({.path = item_path(fmt::format("spec.{}s", noun), index),
           .role = fmt::format("the {} of rank {}", noun, rank),
           .uri = templates.at(index).expand(job.name, rank)});
  }
}

[[noreturn]] void refuse(const Use& writer, const Use& other) {
  throw FieldError(writer.path, fmt::format("{} is both {} and {}", redact_uri(writer.uri),
                                            writer.role, other.role));
}

}  // namespace

void check_collisions(const Job& job, std::string_view base_folder) {
  std::unordered_map<std::string, Use> written;
  const auto write = [&](const Use& use) {
    const auto [earlier, fresh] = written.try_emplace(identity_of(use.uri, base_folder), use);
    if (!fresh) refuse(use, earlier->second);
  };
  const auto read = [&](const Use& use) {
    const auto writer = written.find(identity_of(use.uri, base_folder));
    if (writer != written.end()) refuse(writer->second, use);
  };

  visit_shards(job, job.spec.outputs, "output", write);
  for (const auto& [uri, results] : result_files(job)) {
    write({item_path("spec.results", results.front()), fmt::format("result {}", results.front()),
           uri});
  }
  if (const auto report = report_uri(job)) write({"spec.report", "the report", *report});
  if (job.spec.command.empty()) read({"spec.module", "the module", module_uri(job)});
  for (const ExtraFile& file : job.spec.files) {
    read({"spec.files", "one of spec.files", shared_uri(job, file.uri)});
  }
  for (const IreeParameters& file : job.spec.iree.parameters) {
    read({"spec.iree.parameters", "a parameter file", shared_uri(job, file.uri)});
  }
  for (const Argument& argument : job.spec.arguments) {
    if (!argument.uri.empty())
      read({"spec.arguments", "an argument", shared_uri(job, argument.uri)});
  }
  visit_shards(job, job.spec.inputs, "input", read);
}

}  // namespace rankrun
