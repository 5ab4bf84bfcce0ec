#pragma once

#include <string_view>

#include "operator/api/messages.h"
#include "operator/api/spec.h"
#include "operator/controller/pod_record.h"

// What a supervisor is told. `current` is the job's current pod of the caller's index, or null. Any
// change to `status` must be stored before the answer is sent.
namespace rankrun::controller {

Location answer_pod(Status& status, const Spec& spec, const PodRecord* current,
                    const LocateRequest& request, std::string_view installation_key, Time now);

Verdict answer_pod(Status& status, const Spec& spec, const PodRecord* current,
                   const Progress& progress, Time now);

}  // namespace rankrun::controller
