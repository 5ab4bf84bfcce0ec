#pragma once

#include <nlohmann/json_fwd.hpp>

namespace rankrun::inline api {

// Headers see only this declaration. A source file that converts JSON includes nlohmann/json.hpp.
using Json = nlohmann::json;

}  // namespace rankrun::inline api
