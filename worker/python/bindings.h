#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "worker/runtime/runtime.h"

// The extension rankrun._native; rankrun/_native.pyi lists what it has. The rank's thread holds the
// GIL only while it is in Python.
namespace rankrun::worker::python {

namespace nb = nanobind;

using Unlocked = nb::call_guard<nb::gil_scoped_release>;

// Throws until the rank has begun to load its module.
const runtime::RankContext& current_context();
void set_context(const runtime::RankContext& context);

void define_arrays(nb::module_& module);
void define_calls(nb::module_& module);
void define_context(nb::module_& module);

}  // namespace rankrun::worker::python
