#include "operator/controller/pool_record.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "common/api/worker.h"
#include "common/base/crypto.h"
#include "operator/controller/names.h"

namespace rankrun::controller {
namespace {

using kube::field;
using kube::integer;
using kube::text;

Json holder_of(const Json& pool, const PoolRecord& record) {
  Json spec = field(pool, {"spec"});
  const auto preload = spec.value("preload", std::vector<std::string>());
  spec.erase("preload");
  spec.erase("idleTimeoutSeconds");
  spec["holds"] = record.name;
  spec["env"] = {
      {{"name", worker_env::kPreload}, {"value", fmt::to_string(fmt::join(preload, " "))}}};
  const Json owner = {{"apiVersion", kApiVersion}, {"kind", kPoolKind},
                      {"name", record.name},       {"uid", record.uid},
                      {"controller", true},        {"blockOwnerDeletion", true}};
  return {{"apiVersion", kApiVersion},
          {"kind", kKind},
          {"metadata",
           {{"name", holder_name(record.name)},
            {"namespace", record.name_space},
            {"labels", kueue::labels_of(pool)},
            {"ownerReferences", Json::array({owner})}}},
          {"spec", std::move(spec)}};
}

PoolStatus read_status(const Json& json) {
  const auto as_a_jobs = json.get<Status>();
  return {.observed_generation = as_a_jobs.observed_generation,
          .ready = static_cast<int>(integer(json, {"ready"})),
          .busy = static_cast<int>(integer(json, {"busy"})),
          .waiting = static_cast<int>(integer(json, {"waiting"})),
          .idle_since = parse_time(text(json, {"idleSince"})),
          .condition = as_a_jobs.conditions.empty() ? Condition{} : as_a_jobs.conditions.front(),
          .failure = as_a_jobs.failure};
}

}  // namespace

void to_json(Json& json, const PoolStatus& status) {
  json = Status{.observed_generation = status.observed_generation,
                .conditions = {status.condition},
                .failure = status.failure};
  json.erase("phase");
  json.update({{"ready", status.ready}, {"busy", status.busy}, {"waiting", status.waiting}});
  if (status.idle_since) json["idleSince"] = format_micro_time(*status.idle_since);
}

PoolRecord read_pool(const Json& object) {
  PoolRecord record{
      .name = text(object, {"metadata", "name"}),
      .name_space = text(object, {"metadata", "namespace"}),
      .uid = text(object, {"metadata", "uid"}),
      .resource_version = text(object, {"metadata", "resourceVersion"}),
      .generation = integer(object, {"metadata", "generation"}),
      .deleting = !field(object, {"metadata", "deletionTimestamp"}).is_null(),
      .idle_timeout = std::chrono::seconds(integer(object, {"spec", "idleTimeoutSeconds"})),
      .status = read_status(field(object, {"status"}))};
  Json holder = holder_of(object, record);
  record.holder_digest = sha256(holder.dump());
  holder["metadata"]["annotations"][kPoolDigestAnnotation] = record.holder_digest;
  record.holder = holder.dump();
  try {
    record.spec = parse_job(holder).spec;
  } catch (const Error& error) {
    record.invalid = error.what();
  }
  return record;
}

}  // namespace rankrun::controller
