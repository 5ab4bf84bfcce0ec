#include "common/api/manifest.h"

#include <nlohmann/json.hpp>

#include "common/api/field.h"
#include "common/api/limits.h"
#include "common/api/reader.h"
#include "common/api/uris.h"
#include "common/api/yaml.h"

namespace rankrun::inline api {
namespace {

// The API server drops the status of a new job, but first refuses fields that it does not know.
void check_status(const Field& status) {
  status.allow_only({"phase",        "attempt",          "observedGeneration",
                     "conditions",   "startTime",        "completionTime",
                     "timings",      "report",           "benchmark",
                     "items",        "failure",          "failures",
                     "restartTime",  "metAttempt",       "missingPod",
                     "replacedPods", "podGeneration",    "scheduledTime",
                     "coordinator",  "commitGranted",    "bytes",
                     "queue",        "partlyPlacedTime", "interruptionTime",
                     "badNodes",     "oomItems",         "packages",
                     "poolPods",     "poolRanksPerPod",  "certificate",
                     "checkpoint",   "goodput",          "spares",
                     "sparesMade",   "lostNodes"});
  status["failure"].allow_only(
      {"reason", "message", "item", "rank", "pod", "node", "exitCode", "signal", "stacks"});
  for (const Field& condition : status["conditions"].items()) {
    condition.allow_only({"type", "status", "reason", "message", "lastTransitionTime"});
  }
}

Job read_job(const Json& object) {
  const Field root(object);
  root["apiVersion"].one_of({std::string(kApiVersion)});
  root["kind"].one_of({std::string(kKind)});
  root.allow_only({"apiVersion", "kind", "metadata", "spec", "status"});
  check_metadata(root["metadata"]);
  check_status(root["status"]);
  return parse_job(object);
}

using Visitor = std::function<void(const Json&, std::optional<Job>)>;

void collect_jobs(const Json& object, const Visitor& visit);

void collect_items(const Json& list, const Visitor& visit) {
  size_t index = 0;
  for (const Field& item : Field(list)["items"].items()) {
    item["kind"].text();  // Refuses an item that is no object, by its whole path.
    try {
      collect_jobs(list["items"][index++], visit);
    } catch (const FieldError& error) {
      throw error.below(item.path());
    }
  }
}

// Either half of the name is enough, so that a slip in the other does not hide a job.
void collect_jobs(const Json& object, const Visitor& visit) {
  const Field root(object);
  const std::string kind = root["kind"].text();
  const std::string api_version = root["apiVersion"].text();
  if (kind.ends_with("List") && root["items"]) {
    collect_items(object, visit);
  } else if (kind == kKind || (api_version.starts_with("rankrun.dev/") && kind != kPoolKind)) {
    visit(object, read_job(object));
  } else {
    visit(object, std::nullopt);
  }
}

}  // namespace

void visit_manifest(std::string_view text, const Visitor& visit) {
  if (text.size() > kMaxManifestBytes) {
    throw Error(Reason::InvalidSpec, "a manifest may not be more than {} bytes", kMaxManifestBytes);
  }
  bool has_job = false;
  size_t uri_bytes = 0;
  const Visitor noting = [&](const Json& object, std::optional<Job> job) {
    if (job) uri_bytes += compared_uri_bytes(*job);
    if (uri_bytes > kMaxManifestUriBytes) {
      throw FieldError("spec", fmt::format("the jobs up to this one have more than {} bytes of "
                                           "URIs to compare; put them into several files",
                                           kMaxManifestUriBytes));
    }
    has_job |= job.has_value();
    visit(object, std::move(job));
  };
  read_documents(text, [&](const Json& object) { collect_jobs(object, noting); });
  if (!has_job) throw Error(Reason::InvalidSpec, "the manifest holds no {}", kKind);
}

std::vector<Job> parse_manifest(std::string_view text) {
  std::vector<Job> jobs;
  visit_manifest(text, [&](const Json&, std::optional<Job> job) {
    if (job) jobs.push_back(std::move(*job));
  });
  return jobs;
}

}  // namespace rankrun::inline api
