#include "cli/console/table.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "common/base/text.h"

namespace rankrun::console {

void print(const Table& table, std::string_view indent, std::FILE* file) {
  Table shown = table;
  std::vector<size_t> widths;
  for (std::vector<std::string>& row : shown) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; std::string& cell : row) {
      if (visible(cell) != cell || cell.find_first_of("\n\t") != std::string::npos) {
        cell = fmt::format("{:?}", cell);
      }
      widths[column] = std::max(widths[column], cell.size());
      ++column;
    }
  }
  for (const std::vector<std::string>& row : shown) {
    std::string line(indent);
    for (size_t column = 0; const std::string& cell : row) {
      line += fmt::format("{:{}}  ", cell, widths[column++]);
    }
    fmt::print(file, "{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_json(const Json& json) {
  fmt::print("{}\n", json_text(json));
  std::fflush(stdout);
}

std::string in_bytes(uint64_t count) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int unit = (std::bit_width(count | 1) - 1) / 10;
  return fmt::format("{:.4g} {}", std::ldexp(count, -10 * unit), kUnits.at(unit));
}

}  // namespace rankrun::console
