#include "operator/api/manifest.h"

#include <nlohmann/json.hpp>

#include "operator/api/field.h"
#include "operator/api/limits.h"
#include "operator/api/metadata.h"
#include "operator/api/yaml.h"

namespace rankrun {
namespace {

// The API server drops the status of a new job, but first refuses fields that it does not know.
void check_status(const Field& status) {
  status.allow_only({"phase",        "attempt",       "observedGeneration",
                     "conditions",   "startTime",     "completionTime",
                     "timings",      "report",        "benchmark",
                     "items",        "failure",       "failures",
                     "restartTime",  "metAttempt",    "missingPod",
                     "replacedPods", "podGeneration", "scheduledTime",
                     "coordinator",  "commitGranted"});
  status["failure"].allow_only(
      {"reason", "message", "item", "rank", "pod", "node", "exitCode", "signal"});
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

void collect_jobs(const Json& object, std::vector<Job>& jobs);

void collect_items(const Json& list, std::vector<Job>& jobs) {
  size_t index = 0;
  for (const Field& item : Field(list)["items"].items()) {
    item["kind"].text();  // Refuses an item that is no object, by its whole path.
    try {
      collect_jobs(list["items"][index++], jobs);
    } catch (const FieldError& error) {
      throw error.below(item.path());
    }
  }
}

// Either half of the name is enough, so that a slip in the other does not hide a job.
void collect_jobs(const Json& object, std::vector<Job>& jobs) {
  const Field root(object);
  const std::string kind = root["kind"].text();
  const std::string api_version = root["apiVersion"].text();
  if (kind.ends_with("List") && root["items"]) {
    collect_items(object, jobs);
  } else if (kind == kKind || api_version.starts_with("rankrun.dev/")) {
    jobs.push_back(read_job(object));
  }
}

}  // namespace

std::vector<Job> parse_manifest(std::string_view text) {
  if (text.size() > kMaxManifestBytes) {
    throw Error(Reason::InvalidSpec, "a manifest may not be more than {} bytes", kMaxManifestBytes);
  }
  std::vector<Job> jobs;
  read_documents(text, [&](const Json& object) { collect_jobs(object, jobs); });
  if (jobs.empty()) throw Error(Reason::InvalidSpec, "the manifest holds no {}", kKind);
  return jobs;
}

}  // namespace rankrun
