#pragma once

#include <functional>
#include <string_view>

#include "operator/api/json.h"

namespace rankrun {

// Calls `visit` with each document of a YAML or JSON file that is not empty, as the JSON that
// kubectl would send. Throws InvalidSpec with the line for malformed text, a key given twice,
// aliases that expand too far, and any FieldError from `visit`.
void read_documents(std::string_view bytes, const std::function<void(const Json&)>& visit);

}  // namespace rankrun
