#include "common/api/job.h"

#include <nlohmann/json.hpp>

#include "common/api/field.h"
#include "common/api/limits.h"
#include "common/api/reader.h"
#include "common/api/uris.h"

namespace rankrun::inline api {
namespace {

// A name as long as the one that the job has, or will get from the API server.
std::string expected_name(const Job& job) {
  return job.name.empty() ? generated_name(job, "xxxxx") : job.name;
}

Job read_job(const Field& root) {
  const auto metadata = [&](std::string_view key) {
    const Field field = root["metadata"][key];
    return field ? field.text() : "";
  };
  Job job{.name = metadata("name"),
          .generate_name = metadata("generateName"),
          .name_space = metadata("namespace"),
          .uid = metadata("uid")};
  job.spec = read_spec(root["spec"], expected_name(job));
  return job;
}

void encode_program(const Spec& spec, Json& json) {
  if (!spec.client.empty()) {
    json["client"] = spec.client;
  } else if (!spec.holds.empty()) {
    json["holds"] = spec.holds;
  } else if (spec.command.empty()) {
    json["module"] = spec.module;
    json["runtime"] = spec.runtime;
  } else {
    json["command"] = spec.command;
  }
  if (!spec.pool.empty()) json["pool"] = spec.pool;
  if (!spec.module_sha256.empty()) json["moduleSha256"] = spec.module_sha256;
  for (const auto& [uri, path, extract] : spec.files) {
    json["files"].push_back({{"uri", uri}, {"path", path}, {"extract", extract}});
  }
  if (!spec.requirements.empty()) json["requirements"] = spec.requirements;
  if (!spec.requirements_uri.empty()) json["requirements"] = spec.requirements_uri;
  if (!spec.options.driver.empty()) json[spec.runtime]["driver"] = spec.options.driver;
  for (const auto& [scope, uri] : spec.options.parameters) {
    json[spec.runtime]["parameters"].push_back({{"scope", scope}, {"uri", uri}});
  }
  if (const auto& benchmark = spec.benchmark) {
    json["benchmark"] = {{"number", benchmark->number},
                         {"repeat", benchmark->repeat},
                         {"minRepeatMs", benchmark->min_repeat_ms},
                         {"flushCpuCache", benchmark->flush_cpu_cache}};
  }
}

Json encode(const Spec& spec) {
  Json json = {{"function", spec.function},
               {"ranks", spec.ranks},
               {"ranksPerPod", spec.ranks_per_pod},
               {"device", name_of(spec.device)},
               {"backoffLimit", spec.backoff_limit},
               {"startDeadlineSeconds", spec.start_deadline_seconds},
               {"suspend", spec.suspend}};
  encode_program(spec, json);
  encode_sharding(spec, json);
  encode_items(spec, json);
  if (spec.inputs != (spec.items ? matches_as_inputs(*spec.items) : std::vector<std::string>())) {
    json["inputs"] = spec.inputs;
  }
  if (!spec.outputs.empty()) json["outputs"] = spec.outputs;
  if (!spec.opaque_dtype.empty()) json["opaqueDtype"] = spec.opaque_dtype;
  if (!spec.report.empty()) json["report"] = spec.report;
  if (const auto& checkpoint = spec.checkpoint) {
    json["checkpoint"] = {
        {"uri", checkpoint->uri}, {"keep", checkpoint->keep}, {"resume", checkpoint->resume}};
  }
  for (const auto& [name, value] : spec.env) {
    json["env"].push_back({{"name", name}, {"value", value}});
  }
  if (const auto seconds = spec.active_deadline_seconds) json["activeDeadlineSeconds"] = *seconds;
  if (const auto seconds = spec.stall_timeout_seconds) json["stallTimeoutSeconds"] = *seconds;
  if (const auto ttl = spec.ttl_seconds_after_finished) json["ttlSecondsAfterFinished"] = *ttl;
  return json;
}

}  // namespace

std::string generated_name(const Job& job, std::string_view suffix) {
  return job.generate_name.substr(0, kMaxNameLength - suffix.size()).append(suffix);
}

Job parse_job(const Json& object) {
  const Field root(object);
  Job job = read_job(root);
  if (!job.spec.client.empty() && job.spec.pool.empty())
    root["spec"]["client"].refuse("needs a pool");
  if (const Field given = root["status"]["poolRanksPerPod"]; given && !job.spec.pool.empty()) {
    job.spec.ranks_per_pod = given.integer(1, kMaxRanks);
  }
  if (const size_t size = encode_worker_job(job).size(); size > kMaxWorkerJobBytes) {
    throw FieldError("spec", fmt::format("takes {} bytes, and at most {} can be sent to the pods",
                                         size, kMaxWorkerJobBytes));
  }
  check_collisions({expected_name(job), job.generate_name, "", "", job.spec});
  return job;
}

std::string encode_worker_job(const Job& job) {
  const Json metadata = {{"name", job.name},
                         {"generateName", job.generate_name},
                         {"namespace", job.name_space},
                         {"uid", job.uid}};
  const Json object = {{"apiVersion", kApiVersion},
                       {"kind", kKind},
                       {"metadata", metadata},
                       {"spec", encode(job.spec)}};
  try {
    return object.dump();
  } catch (const Json::type_error&) {
    throw FieldError("spec", "holds text that is not UTF-8");
  }
}

Job decode_worker_job(std::string_view text) {
  const Json object = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) throw Error(Reason::InvalidSpec, "the job is not a JSON object");
  return read_job(Field(object));
}

}  // namespace rankrun::inline api
