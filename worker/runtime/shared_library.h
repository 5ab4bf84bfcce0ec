#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rankrun::worker::runtime {

// The names that an ELF file defines for the dynamic linker; none if it has no section table.
// Throws BadModule unless it is a whole shared library for this machine. The dynamic linker calls a
// foreign library missing, and crashes on a truncated one.
std::vector<std::string> exported_symbols(std::string_view file);

// The names that it expects from other libraries.
std::vector<std::string> imported_symbols(std::string_view file);

// Throws BadModule unless these are the first bytes of an object file for this machine.
void check_object_file(std::string_view start);

}  // namespace rankrun::worker::runtime
