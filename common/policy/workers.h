#pragma once

#include <string_view>

#include "common/api/messages.h"
#include "common/api/spec.h"
#include "common/api/status.h"

// How supervisors are answered. The caller has checked that the request comes from one of the job's
// current pods, and stores any change to `status` before it sends the answer.
namespace rankrun::policy {

Location locate(Status& status, const Spec& spec, const LocateRequest& request,
                std::string_view installation_key, Time now);

Verdict advance(Status& status, const Spec& spec, const Progress& progress, Time now);

}  // namespace rankrun::policy
