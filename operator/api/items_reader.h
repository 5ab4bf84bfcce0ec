#pragma once

#include "operator/api/field.h"
#include "operator/api/spec.h"
#include "operator/api/values.h"

namespace rankrun {

// Each throws a FieldError for the first fault.
Items read_items(const Field& field, int ranks);
Expect read_expect(const Field& field, const UriScope& scope);

// The inverse: adds both fields to the JSON of a spec.
void encode_items(const Spec& spec, Json& json);

}  // namespace rankrun
