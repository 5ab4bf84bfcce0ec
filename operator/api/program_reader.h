#pragma once

#include "operator/api/field.h"
#include "operator/api/spec.h"
#include "operator/api/values.h"

namespace rankrun {

// Reads the fields of a spec that say what each rank runs: the module or command, its files, and
// how it is timed. The ranks and the device are read before.
void read_program(const Field& field, const UriScope& scope, Spec& spec);

}  // namespace rankrun
