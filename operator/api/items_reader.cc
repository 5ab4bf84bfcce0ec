#include "operator/api/items_reader.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "operator/api/limits.h"

namespace rankrun {
namespace {

std::string read_item_name(const Field& field) {
  std::string name = field.text(kMaxItemNameLength);
  const std::string padded = '/' + name + '/';
  if (padded.contains("//") || padded.contains("/./") || padded.contains("/../")) {
    field.refuse("must be a name within its folder: no part between slashes may be empty, . or ..");
  }
  if (std::ranges::any_of(name,
                          [](unsigned char c) { return c < ' ' || c == 0x7f || c == '\\'; })) {
    field.refuse("must not hold a control character or a backslash");
  }
  return name;
}

double read_tolerance(const Field& field) {
  if (field.number() < 0) field.refuse("must be at least 0");
  return field.number();
}

}  // namespace

Items read_items(const Field& field, int ranks) {
  field.allow_only({"count", "names", "ranksEach", "timeoutSeconds", "maxFailed"});
  if (static_cast<bool>(field["count"]) == static_cast<bool>(field["names"])) {
    field.refuse("must have exactly one of count and names");
  }
  Items items;
  std::set<std::string> seen;
  for (const Field& entry : field["names"].items(kMaxItemNames)) {
    const std::string& name = items.names.emplace_back(read_item_name(entry));
    if (!seen.insert(name).second) entry.refuse("duplicate name {}", in_quotes(name));
  }
  items.count = field["count"] ? field["count"].integer(1, kMaxItems) : std::ssize(items.names);
  if (items.count == 0) field["names"].refuse("must name at least one item");
  if (const Field each = field["ranksEach"]) {
    items.ranks_each = each.integer(1, kMaxRanks);
    if (ranks % items.ranks_each != 0) each.refuse("must divide the job's ranks, {}", ranks);
  }
  if (const Field seconds = field["timeoutSeconds"]) {
    items.timeout_seconds = seconds.integer(1, kMaxSeconds);
  }
  if (const Field most = field["maxFailed"]) items.max_failed = most.integer(0, kMaxItems);
  return items;
}

Expect read_expect(const Field& field, const UriScope& scope) {
  field.allow_only({"outputs", "rtol", "atol"});
  if (!field["outputs"]) field["outputs"].refuse("is required");
  Expect expect{.outputs = read_shard_uris(field["outputs"], scope)};
  if (field["rtol"]) expect.rtol = read_tolerance(field["rtol"]);
  if (field["atol"]) expect.atol = read_tolerance(field["atol"]);
  return expect;
}

void encode_items(const Spec& spec, Json& json) {
  if (const auto& items = spec.items) {
    Json& entry =
        json["items"] = {{"ranksEach", items->ranks_each}, {"maxFailed", items->max_failed}};
    if (items->names.empty()) entry["count"] = items->count;
    if (!items->names.empty()) entry["names"] = items->names;
    if (items->timeout_seconds) entry["timeoutSeconds"] = *items->timeout_seconds;
  }
  if (const auto& expect = spec.expect) {
    json["expect"] = {{"outputs", expect->outputs}, {"rtol", expect->rtol}, {"atol", expect->atol}};
  }
}

}  // namespace rankrun
