#include "worker/output/resume.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "common/base/text.h"
#include "common/base/threads.h"
#include "data/folders/reports.h"
#include "data/storage/copy.h"
#include "data/storage/network.h"
#include "worker/output/fingerprints.h"
#include "worker/output/report.h"

namespace rankrun::worker::output {
namespace {

bool still_holds(const Json& entry, int ranks, Fingerprints& fingerprints) try {
  if (entry.at("ranks").size() != static_cast<size_t>(ranks)) return false;
  for (int rank = 0; const Json& each : entry.at("ranks")) {
    if (each.at("fingerprint") != fingerprints.of(rank++, entry.at("name"))) return false;
  }
  return std::ranges::all_of(entry.at("outputs"), [](const Json& output) {
    return output.at("version") == stamp_of({output.at("uri").get<std::string>(), "/"});
  });
} catch (const Json::exception&) {
  return false;
}

}  // namespace

std::vector<std::string> resumable_entries(const Setup& setup, const ItemRecord& record,
                                           const std::vector<ItemState>& states) {
  const Items& items = *setup.job.spec.items;
  std::unordered_map<std::string, int> open;
  for (int item = 0; item < items.count; ++item) {
    if (states[item] == ItemState::Open) open[item_name(items, item)] = item;
  }
  // Jobs that were stopped one after another may each have left one.
  std::vector<std::vector<std::string>> earlier(items.count);
  const auto take = [&](const Json& entry) {
    const auto item = open.find(entry.value("name", ""));
    if (item == open.end() || entry.value("outcome", "") != "Succeeded") return;
    std::string text = json_text(entry);
    std::vector<std::string>& known = earlier[item->second];
    if (!std::ranges::contains(known, text)) known.push_back(std::move(text));
  };
  try {
    record.read_any([&](std::string_view line) { take(Json::parse(line)); });
    const storage::Uri report = locate_report(setup).value();
    if (storage::version_of(report)) folders::parse_report(storage::read_whole(report), take);
  } catch (const Json::exception&) {
    fmt::print(stderr, "the last report or its record is malformed, so its items are done again\n");
  }

  Fingerprints fingerprints(setup);
  std::vector<std::string> entries(items.count);
  on_threads(storage::kMaxSmallTransfers, items.count, [&](size_t item) {
    for (const std::string& text : std::exchange(earlier[item], {})) {
      Json entry = Json::parse(text);
      if (!still_holds(entry, group_size(setup.job.spec), fingerprints)) continue;
      entry["index"] = item;
      entry["resumed"] = true;
      entries[item] = json_text(entry);
      return;
    }
  });
  std::erase(entries, "");
  return entries;
}

}  // namespace rankrun::worker::output
