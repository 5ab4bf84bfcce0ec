#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace rankrun::worker::runtime {

// The first 512 bytes of a file, padded with zeros.
std::string first_block(const std::filesystem::path& path);

// The arguments that give GNU ld the code and data of an unpacked tar file. Throws BadModule.
std::vector<std::string> linker_inputs(const std::filesystem::path& folder);

// Modules that TVM exported as a tar file of unlinked objects.

// Judges by the first bytes, since a URI need not have an extension, and then by the name.
bool is_tar(const std::string& path);

// Links the objects into a shared library under the folder `scratch`, and returns its path. Throws
// BadModule or MissingRuntime.
std::string link_tar(const std::string& path, const std::string& scratch);

}  // namespace rankrun::worker::runtime
