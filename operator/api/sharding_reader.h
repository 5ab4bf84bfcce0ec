#pragma once

#include <string_view>

#include "operator/api/field.h"
#include "operator/api/spec.h"

namespace rankrun {

// Reads mesh, arguments and results from a job's `spec` field into `spec`, which has all its other
// fields. Throws a FieldError for the first fault.
void read_sharding(const Field& field, std::string_view job_name, Spec& spec);

// The inverse: adds those fields to the JSON of a spec.
void encode_sharding(const Spec& spec, Json& json);

}  // namespace rankrun
