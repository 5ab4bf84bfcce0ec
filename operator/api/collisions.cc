#include "operator/api/collisions.h"

#include <algorithm>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "operator/api/field.h"
#include "operator/api/limits.h"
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

using Visit = std::function<void(Use)>;

void visit_shards(const Job& job, const std::string& item, const std::vector<std::string>& uris,
                  std::string_view path, std::string_view noun, const Visit& visit) {
  if (uris.empty()) return;
  const std::vector<UriTemplate> templates(uris.begin(), uris.end());
  for (int rank = 0; rank < crew_size(job.spec); ++rank) {
    const size_t index = uris.size() == 1 ? 0 : rank;
    visit({.path = item_path(path, index),
           .role = fmt::format("the {} of rank {}", noun, rank),
           .uri = templates.at(index).expand(job.name, rank, item)});
  }
}

void visit_writes(const Job& job, const std::string& item, const Visit& visit) {
  visit_shards(job, item, job.spec.outputs, "spec.outputs", "output", visit);
  for (const auto& [uri, results] : result_files(job, item)) {
    visit({item_path("spec.results", results[0]), fmt::format("result {}", results[0]), uri});
  }
}

void visit_reads(const Job& job, const std::string& item, const Visit& visit) {
  const Spec& spec = job.spec;
  const auto shared = [&](const char* role, const std::string& uri) {
    if (!uri.empty()) visit({.role = role, .uri = shared_uri(job, uri, item)});
  };
  shared("the module", spec.module);
  for (const ExtraFile& file : spec.files) shared("one of spec.files", file.uri);
  for (const IreeParameters& file : spec.iree.parameters) shared("a parameter file", file.uri);
  for (const Argument& argument : spec.arguments) shared("an argument", argument.uri);
  visit_shards(job, item, spec.inputs, "spec.inputs", "input", visit);
  if (spec.expect) visit_shards(job, item, spec.expect->outputs, "", "expected output", visit);
}

// Numbered items collide by their pattern, which the first ones show.
void visit_items(const Job& job, const auto& visit_one, const Visit& visit) {
  const Spec& spec = job.spec;
  if (!spec.items) return visit_one(job, "", visit);
  const int uses = crew_size(spec) + std::ssize(spec.results) + std::ssize(spec.arguments) / 4;
  const int most = std::max(2, kMaxRanks / uses);
  for (int index = 0; index < std::min(spec.items->count, most); ++index) {
    const std::string item = item_name(*spec.items, index);
    visit_one(job, item, [&](Use use) {
      use.role += " for item " + in_quotes(item);
      visit(std::move(use));
    });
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
  visit_items(job, visit_writes, write);
  if (const auto report = report_uri(job)) write({"spec.report", "the report", *report});
  visit_items(job, visit_reads, [&](const Use& use) {
    const auto writer = written.find(identity_of(use.uri, base_folder));
    if (writer != written.end()) refuse(writer->second, use);
  });
}

}  // namespace rankrun
