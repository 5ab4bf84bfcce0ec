#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

// What a process asks of its surroundings.
namespace rankrun::inline base {

// In a pod, it is the pod's name.
std::string host_name();

// The value of the first of these variables that is set and not empty, or else "".
std::string first_variable(std::initializer_list<const char*> names);

// This release, as "major.minor.patch".
std::string_view version();

}  // namespace rankrun::inline base
