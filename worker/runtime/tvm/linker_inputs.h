#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace rankrun {

// The first 512 bytes of a file, padded with zeros.
std::string first_block(const std::filesystem::path& path);

// The arguments that give GNU ld the code and data of an unpacked tar file. Throws BadModule.
std::vector<std::string> linker_inputs(const std::filesystem::path& folder);

}  // namespace rankrun
