#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/json.h"

namespace rankrun::console {

using Table = std::vector<std::vector<std::string>>;

// In columns. A cell with control characters is quoted.
void print(const Table& table, std::string_view indent = "", std::FILE* file = stdout);

// As one line on standard output.
void print_json(const Json& json);

// "512 B", "1.5 MiB".
std::string in_bytes(uint64_t count);

}  // namespace rankrun::console
