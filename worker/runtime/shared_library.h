#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rankrun {

// The names that an ELF file defines for the dynamic linker; none if it has no section table.
// Throws BadModule unless it is a whole shared library for this machine. The dynamic linker calls a
// foreign library missing, and crashes on a truncated one.
std::vector<std::string> exported_symbols(std::string_view file);

}  // namespace rankrun
