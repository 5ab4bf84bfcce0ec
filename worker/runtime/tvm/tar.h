#pragma once

#include <string>

// Modules that TVM exported as a tar file of unlinked objects.
namespace rankrun {

// Judges by the first bytes, since a URI need not have an extension, and then by the name.
bool is_tar(const std::string& path);

// Links the objects into a shared library under the folder `scratch`, and returns its path. Throws
// BadModule or MissingRuntime.
std::string link_tar(const std::string& path, const std::string& scratch);

}  // namespace rankrun
