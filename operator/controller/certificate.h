#pragma once

#include "common/api/client.h"
#include "common/api/job.h"
#include "common/api/status.h"
#include "common/api/worker.h"
#include "common/net/tls.h"

namespace rankrun::controller {

// If someone is to reach the job's pods, says in the status how they will know them.
inline void certify(Status& status, const Job& job, std::string_view installation_key) {
  if (!status.certificate.empty() || client_of(job.spec).empty()) return;
  status.certificate = net::certificate_digest(job_token(installation_key, job.uid));
}

}  // namespace rankrun::controller
