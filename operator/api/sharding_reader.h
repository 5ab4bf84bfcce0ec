#pragma once

#include "operator/api/field.h"
#include "operator/api/spec.h"
#include "operator/api/values.h"

namespace rankrun {

// Reads mesh, arguments and results from a job's `spec` field into `spec`, which has all its other
// fields. Throws a FieldError for the first fault.
void read_sharding(const Field& field, const UriScope& scope, Spec& spec);

// The inverse: adds those fields to the JSON of a spec.
void encode_sharding(const Spec& spec, Json& json);

}  // namespace rankrun
