#include "common/api/spec.h"

#include <algorithm>
#include <utility>

#include "common/api/limits.h"
#include "common/api/sharding.h"
#include "common/api/uri_syntax.h"
#include "common/base/text.h"

namespace rankrun::inline api {

const RuntimeInfo& runtime_named(std::string_view name) {
  return kRuntimes.at(std::ranges::find(kRuntimes, name, &RuntimeInfo::name) - kRuntimes.begin());
}

const RuntimeInfo* runtime_for(std::string_view module) {
  const std::string_view path = split_uri(module).path;
  const auto fits = [&](std::string_view ending) {
    return !ending.empty() && path.ends_with(ending);
  };
  const auto* found = std::ranges::find_if(
      kRuntimes, [&](const RuntimeInfo& each) { return std::ranges::any_of(each.endings, fits); });
  return found == kRuntimes.end() ? nullptr : found;
}

std::string_view name_of(DeviceKind device) { return device == DeviceKind::Cuda ? "cuda" : "cpu"; }

Mesh mesh_of(const Spec& spec) { return spec.mesh.value_or(Mesh{{"ranks"}, {group_size(spec)}}); }

bool has_requirements(const Spec& spec) {
  return !spec.requirements.empty() || !spec.requirements_uri.empty();
}

int pod_count(Layout layout) { return pod_of_rank(layout, layout.ranks - 1) + 1; }

int pod_of_rank(Layout layout, int rank) { return rank / layout.ranks_per_pod; }

RankRange ranks_of_pod(Layout layout, int pod_index) {
  const int first = pod_index * layout.ranks_per_pod;
  return {first, std::min(layout.ranks_per_pod, layout.ranks - first)};
}

int group_size(Layout layout) { return layout.ranks_per_group; }

int group_count(Layout layout) { return layout.ranks / group_size(layout); }

int index_of_group(int group) { return group % kMaxRanks; }

RankRange ranks_of_group(Layout layout, int group) {
  const int size = group < kMaxRanks ? group_size(layout) : group / kMaxRanks;
  return {index_of_group(group) * size, size};
}

RankRange ranks_of_group_in_pod(Layout layout, int group, int pod_index) {
  const RankRange pod = ranks_of_pod(layout, pod_index);
  const RankRange all = ranks_of_group(layout, group);
  const int first = std::max(pod.first, all.first);
  return {first, std::min(pod.first + pod.count, all.first + all.count) - first};
}

std::string item_name(const Items& items, int index) {
  if (!items.names.empty()) return items.names.at(index);
  return (items.glob.empty() ? "" : "no. ") + std::to_string(index);
}

std::string longest_name(const Items& items) {
  if (items.names.empty()) return item_name(items, std::max(items.count - 1, 0));
  return std::ranges::max(items.names, {}, &std::string::size);
}

std::string_view name_of(PlainValue::Kind kind) {
  return std::array{"int", "float", "bool", "string", "json"}.at(std::to_underlying(kind));
}

FileFormat format_of(std::string_view uri) {
  const std::string path = lower(split_uri(uri).path);
  if (path.ends_with(".npz")) return FileFormat::Npz;
  return path.ends_with(".safetensors") ? FileFormat::Safetensors : FileFormat::Npy;
}

}  // namespace rankrun::inline api
