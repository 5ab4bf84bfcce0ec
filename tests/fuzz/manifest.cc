// YAML and the spec. A job that is accepted reaches its workers unchanged.

#include "common/api/manifest.h"

#include "tests/fuzz/fuzz.h"

void rankrun::fuzz(std::string_view input) {
  for (Job& job : parse_manifest(input)) {
    job.spec.pod_template.clear();
    try {
      insist(decode_worker_job(encode_worker_job(job)) == job);
    } catch (const Error&) {
      insist(false);
    }
  }
}
