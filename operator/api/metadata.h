#pragma once

#include "operator/api/field.h"

namespace rankrun {

// Throws a FieldError for a RankJob's metadata that the API server would refuse.
void check_metadata(const Field& metadata);

}  // namespace rankrun
