#include "operator/controller/pod_builder.h"

#include <algorithm>
#include <array>
#include <map>

#include <nlohmann/json.hpp>

#include "common/base/error.h"
#include "operator/kube/object.h"

namespace rankrun::controller {
namespace {

// Bounds the recursion.
constexpr size_t kMaxPathLength = 500;

// How an item meets the one that has its key.
enum class Meeting {
  Merge,
  Replace,
  MergeIfSameKind,  // A volume with two sources would be invalid.
};

struct KeyedList {
  std::string_view field;
  std::string_view key;
  Meeting meeting;
};

constexpr auto kKeyedLists = std::to_array<KeyedList>({
    {"containers", "name", Meeting::Merge},
    {"initContainers", "name", Meeting::Merge},
    {"env", "name", Meeting::Replace},
    {"volumes", "name", Meeting::MergeIfSameKind},
    {"volumeMounts", "mountPath", Meeting::Replace},
});

void merge_mapping(Json& base, const Json& overlay, const std::string& path);

bool adds_keys(const Json& base, const Json& overlay) {
  for (const auto& item : overlay.items()) {
    if (!base.contains(item.key())) return true;
  }
  return false;
}

void merge_list(Json& base, const Json& overlay, const KeyedList& list, const std::string& path) {
  if (!base.is_array()) base = Json::array();
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < base.size(); ++i) places.emplace(kube::text(base[i], {list.key}), i);
  for (size_t i = 0; i < overlay.size(); ++i) {
    const Json& item = overlay[i];
    const std::string item_path = fmt::format("{}[{}]", path, i);
    const std::string key = kube::text(item, {list.key});
    if (key.empty()) throw Error(Reason::InvalidSpec, "{} needs a {}", item_path, list.key);

    const auto [place, is_new] = places.emplace(key, base.size());
    Json& target = is_new ? base.emplace_back() : base[place->second];
    if (list.meeting == Meeting::Replace ||
        (list.meeting == Meeting::MergeIfSameKind && adds_keys(target, item))) {
      target = nullptr;
    }
    merge_mapping(target, item, item_path);
  }
}

void merge_value(Json& base, const Json& overlay, std::string_view name, const std::string& path) {
  const auto* list = std::ranges::find(kKeyedLists, name, &KeyedList::field);
  if (base.is_structured() && base.type() != overlay.type()) {
    throw Error(Reason::InvalidSpec, "{} must be a {}", path, base.is_array() ? "list" : "mapping");
  }
  if (overlay.is_object()) {
    merge_mapping(base, overlay, path);
  } else if (overlay.is_array() && list != kKeyedLists.end()) {
    merge_list(base, overlay, *list, path);
  } else {
    base = overlay;
  }
}

void merge_mapping(Json& base, const Json& overlay, const std::string& path) {
  if (path.size() > kMaxPathLength) {
    throw Error(Reason::InvalidSpec, "{:.60}...: no field of a pod is nested so deeply", path);
  }
  if (!base.is_object()) base = Json::object();
  for (const auto& [name, value] : overlay.items()) {
    if (value.is_null()) {
      base.erase(name);
    } else {
      merge_value(base[name], value, name, path + "." + name);
    }
  }
}

}  // namespace

void merge_template(Json& pod, const Json& overlay) {
  merge_value(pod, overlay, "", "podTemplate");
}

}  // namespace rankrun::controller
