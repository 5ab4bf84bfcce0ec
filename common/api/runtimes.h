#pragma once

#include <array>
#include <string_view>

#include "common/api/sharding.h"

namespace rankrun::inline api {

// What rankrun must know of a runtime before it has loaded it. docs/internals/extending.md says how
// to add one.
struct RuntimeInfo {
  std::string_view name;
  std::array<std::string_view, 3> endings;  // Of the modules that get it by default.
  // Its ranks live in an interpreter, as worker/python/rankrun/_NAME, and its image is worker-NAME.
  // Any other is the plugin librankrun_NAME.so, in every image.
  bool is_interpreted = true;
  PlainValue::Kind richest_value = PlainValue::Kind::Bool;  // It takes the kinds up to this one.
  // A module is a program in the interpreter's own language. It can be loaded before its function
  // is known, and it ends as a program does. Commands get the image of the first such runtime.
  bool is_source = false;
  bool has_options = false;  // RuntimeOptions, in a field of the spec that has the runtime's name.
};

inline constexpr auto kRuntimes = std::to_array<RuntimeInfo>({
    {"tvm", {".so", ".tar"}, /*is_interpreted=*/false, PlainValue::Kind::String},
    {.name = "iree", .endings = {".vmfb"}, .has_options = true},
    {.name = "xla", .endings = {".mlir", ".mlirbc", ".jaxexport"}},
    {"python", {".py"}, /*is_interpreted=*/true, PlainValue::Kind::Structured, /*is_source=*/true},
});

// The name must be one of the table's.
const RuntimeInfo& runtime_named(std::string_view name);

// The one that a module gets by the ending of its URI, or null.
const RuntimeInfo* runtime_for(std::string_view module);

}  // namespace rankrun::inline api
