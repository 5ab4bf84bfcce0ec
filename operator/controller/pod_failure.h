#pragma once

#include <optional>

#include "operator/api/spec.h"
#include "operator/api/status.h"
#include "operator/controller/pod_record.h"

namespace rankrun::controller {

// Why an unfinished job cannot go on with these pods, if it cannot. Where several have ended, a
// cause is preferred to the echo of one.
std::optional<Failure> pod_failure(const Pods& pods, const Spec& spec, const Status& status);

}  // namespace rankrun::controller
