#include "operator/controller/job_record.h"

#include <nlohmann/json.hpp>

#include "operator/controller/names.h"
#include "operator/kube/object.h"

namespace rankrun::controller {
namespace {

using kube::field;
using kube::integer;
using kube::text;

Job without_spec(const Json& object) {
  Job job{.name = text(object, {"metadata", "name"}),
          .name_space = text(object, {"metadata", "namespace"}),
          .uid = text(object, {"metadata", "uid"})};
  if (const int64_t ttl = integer(object, {"spec", "ttlSecondsAfterFinished"}, -1); ttl >= 0) {
    job.spec.ttl_seconds_after_finished = ttl;
  }
  return job;
}

}  // namespace

JobRecord read_job(const Json& object, const JobRecord* previous) {
  JobRecord record{.resource_version = text(object, {"metadata", "resourceVersion"}),
                   .generation = integer(object, {"metadata", "generation"}),
                   .deleting = !field(object, {"metadata", "deletionTimestamp"}).is_null(),
                   .kueue_labels = kueue::labels_of(object),
                   .pool_digest = text(object, {"metadata", "annotations", kPoolDigestAnnotation})};
  field(object, {"status"}).get_to(record.status);

  if (previous != nullptr && previous->generation == record.generation &&
      previous->status.pool_ranks_per_pod == record.status.pool_ranks_per_pod &&
      previous->job->uid == text(object, {"metadata", "uid"})) {
    record.job = previous->job;
    record.invalid = previous->invalid;
    return record;
  }
  try {
    record.job = std::make_shared<Job>(parse_job(object));
  } catch (const Error& error) {
    record.job = std::make_shared<Job>(without_spec(object));
    record.invalid = error.what();
  }
  return record;
}

}  // namespace rankrun::controller
