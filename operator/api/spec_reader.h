#pragma once

#include <string_view>

#include "operator/api/field.h"
#include "operator/api/spec.h"

namespace rankrun {

// Reads a job's `spec` field with its defaults. Throws a FieldError for the first fault.
Spec read_spec(const Field& field, std::string_view job_name);

}  // namespace rankrun
