#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/api/status.h"

namespace rankrun::console {

struct ItemResult {
  std::string name;
  double seconds = 0;  // Of its stages together.
  std::optional<Failure> failure;
  std::optional<BenchmarkResult> benchmark;
};

// The items that have ended, by index, from the entries of a job's record.
using ItemResults = std::map<int, ItemResult>;
ItemResults read_item_results(std::string_view lines);

// One entry, of the record or of a report.
void add_item_result(const Json& entry, ItemResults& items);

// The timed items from fastest to slowest, and then those that failed, on standard error.
void print_ranking(const ItemResults& items);

}  // namespace rankrun::console
