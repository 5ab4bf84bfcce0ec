#pragma once

#include <string>
#include <string_view>

#include "common/base/error.h"

namespace rankrun::inline base {

// The folder that holds rankrun's libraries. Its programs are in ../bin.
std::string library_folder();

// The path of bin/rankrun.
std::string rankrun_program();

// The address of `symbol` in the plugin librankrun_<name>.so, which is loaded on first use and
// stays loaded. Plugins keep heavy libraries (CUDA, MPICH, S3) away from jobs that do not use them.
// Throws an Error with `reason` if the plugin, or a library that it needs, is missing.
void* plugin_symbol(std::string_view name, const char* symbol, Reason reason);

// The same for an extern "C" function of the given type.
template <typename Function>
Function* plugin_function(std::string_view name, const char* symbol, Reason reason) {
  return reinterpret_cast<Function*>(plugin_symbol(name, symbol, reason));
}

}  // namespace rankrun::inline base
