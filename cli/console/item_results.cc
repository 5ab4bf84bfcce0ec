#include "cli/console/item_results.h"

#include <algorithm>
#include <ranges>

#include <nlohmann/json.hpp>

#include "cli/console/table.h"

namespace rankrun::console {

void add_item_result(const Json& entry, ItemResults& items) {
  if (entry.at("outcome") == "Retried" || entry.at("outcome") == "NotRun") return;
  ItemResult& item = items[entry.at("index")] = {entry.at("name")};
  for (const auto& [stage, seconds] : entry.value("timings", Timings{})) item.seconds += seconds;
  if (entry.contains("failure")) item.failure = entry.at("failure").get<Failure>();
  if (entry.contains("benchmark")) item.benchmark = entry.at("benchmark").get<BenchmarkResult>();
}

ItemResults read_item_results(std::string_view lines) {
  ItemResults items;
  for (const auto line : lines | std::views::split('\n')) {
    // A recorder that is killed may leave half a line.
    const Json entry = Json::parse(line.begin(), line.end(), nullptr, /*allow_exceptions=*/false);
    if (entry.is_object()) add_item_result(entry, items);
  }
  return items;
}

void print_ranking(const ItemResults& items) {
  std::vector<const ItemResult*> ranked;
  ranked.reserve(items.size());
  for (const auto& [index, item] : items) ranked.push_back(&item);
  std::ranges::stable_sort(ranked, {}, [](const ItemResult* item) {
    return std::pair(item->failure.has_value(), item->failure ? 0 : item->benchmark->mean);
  });
  const auto in_ms = [](double seconds) { return fmt::format("{:.4g}", seconds * 1e3); };
  Table table{{"PLACE", "ITEM", "MEAN MS", "MEDIAN", "MIN", "STD"}};
  for (const ItemResult* item : ranked) {
    if (item->failure) {
      table.push_back({"-", item->name, std::string(name_of(item->failure->reason))});
    } else {
      const BenchmarkResult& timed = *item->benchmark;
      table.push_back({std::to_string(table.size()), item->name, in_ms(timed.mean),
                       in_ms(timed.median), in_ms(timed.min), in_ms(timed.std)});
    }
  }
  print(table, "", stderr);
}

}  // namespace rankrun::console
