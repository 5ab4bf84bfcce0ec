#pragma once

#include <string_view>

#include "operator/api/field.h"
#include "operator/api/spec.h"

namespace rankrun {

// Reads the fields of a spec that say what each rank runs: the module or command, its files, and
// how it is timed. The ranks and the device are read before.
void read_program(const Field& field, std::string_view job_name, Spec& spec);

}  // namespace rankrun
