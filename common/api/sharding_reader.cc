#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "common/api/limits.h"
#include "common/api/reader.h"
#include "common/api/uri_syntax.h"
#include "common/base/text.h"

namespace rankrun::inline api {
namespace {

using ValueKind = PlainValue::Kind;

std::vector<int> read_order(const Field& field, int ranks, std::string_view owner) {
  std::vector<int> order;
  std::vector<bool> is_listed(ranks);
  for (const Field& item : field.items(kMaxRanks)) {
    const int rank = order.emplace_back(item.integer(0, ranks - 1));
    if (is_listed[rank]) item.refuse("rank {} is listed twice", rank);
    is_listed[rank] = true;
  }
  if (std::ssize(order) != ranks) {
    field.refuse("lists {}, but {} has {}", counted(std::ssize(order), "rank"), owner, ranks);
  }
  return order;
}

Mesh read_mesh(const Field& field, int ranks, std::string_view owner) {
  field.allow_only({"axes", "shape", "ranks"});
  Mesh mesh;
  for (const Field& item : field["axes"].items(kMaxMeshAxes)) {
    std::string name = read_c_text(item, kMaxNameLength);
    if (name.empty()) item.refuse("must not be empty");
    if (std::ranges::contains(mesh.axes, name)) item.refuse("duplicate axis {}", in_quotes(name));
    mesh.axes.push_back(std::move(name));
  }
  if (mesh.axes.empty()) field["axes"].refuse("must name at least one axis");
  double places = 1;
  for (const Field& item : field["shape"].items(kMaxMeshAxes)) {
    places *= mesh.shape.emplace_back(item.integer(1, kMaxRanks));
  }
  if (mesh.shape.size() != mesh.axes.size()) {
    field["shape"].refuse("must have one size for each of the axes ({})",
                          fmt::join(mesh.axes, ", "));
  }
  if (places != ranks) {
    field["shape"].refuse("has {} places, but {} has {}", places, owner, counted(ranks, "rank"));
  }
  if (field["ranks"]) mesh.ranks = read_order(field["ranks"], ranks, owner);
  return mesh;
}

Sharding read_splits(const Field& field, const Mesh& mesh) {
  Sharding sharding;
  std::set<std::string> used;
  for (const Field& item : field.items(kMaxMeshAxes)) {
    item.allow_only({"axis", "over"});
    Split split{static_cast<int>(item["axis"].integer(-kMaxTensorAxes, kMaxTensorAxes - 1))};
    if (std::ranges::contains(sharding, split.axis, &Split::axis)) {
      item.refuse("axis {} is split twice; list both mesh axes in one `over`", split.axis);
    }
    for (const Field& entry : item["over"].items(kMaxMeshAxes)) {
      const std::string& name = split.over.emplace_back(entry.text());
      if (!std::ranges::contains(mesh.axes, name)) {
        entry.refuse("unknown mesh axis {}; the mesh has {}", in_quotes(name),
                     fmt::join(mesh.axes, ", "));
      }
      if (!used.insert(name).second) {
        entry.refuse("the mesh axis {} splits this tensor twice", in_quotes(name));
      }
    }
    if (split.over.empty()) item["over"].refuse("must name at least one mesh axis");
    sharding.push_back(std::move(split));
  }
  return sharding;
}

std::string read_dtype(const Field& field) {
  return field.one_of({kDTypeNames.begin(), kDTypeNames.end()});
}

void read_zeros(const Field& field, Argument& argument) {
  field.allow_only({"shape", "dtype"});
  if (!field["shape"]) field["shape"].refuse("is required");
  double elements = 1;
  auto& shape = argument.zeros.emplace();
  for (const Field& extent : field["shape"].items(kMaxTensorAxes)) {
    elements *= std::max<double>(1, shape.emplace_back(extent.integer(0, kMaxZeros)));
  }
  if (elements > kMaxZeros) field["shape"].refuse("may have at most {} elements", kMaxZeros);
  argument.dtype = read_dtype(field["dtype"]);

  const int count = std::ssize(shape);
  std::set<int> axes;
  for (const Split& split : argument.shard) {
    if (split.axis < -count || split.axis >= count) {
      field["shape"].refuse("has no axis {} to split", split.axis);
    }
    if (!axes.insert((split.axis + count) % count).second) {
      field["shape"].refuse("its axis {} is split twice", (split.axis + count) % count);
    }
  }
}

PlainValue read_value(const Field& field, ValueKind kind, const std::string& runtime) {
  if (kind > runtime_named(runtime).richest_value) {
    field.refuse("cannot be passed to a function of the runtime {}", runtime);
  }
  switch (kind) {
    case ValueKind::Int:
      return {kind, std::to_string(field.wide_integer())};
    case ValueKind::Float:
      return {kind, Json(field.number()).dump()};
    case ValueKind::Bool:
      return {kind, field.boolean() ? "true" : "false"};
    case ValueKind::String:
      return {kind, field.text(kMaxEnvValueLength)};
    case ValueKind::Structured:
      break;
  }
  return {kind, field.json_text()};
}

Argument read_argument(const Field& field, const UriScope& scope, const Spec& spec) {
  const std::vector<std::string> sources{"int", "float", "bool", "string", "json", "zeros", "uri"};
  field.allow_only(
      {"uri", "key", "dtype", "shard", "zeros", "int", "float", "bool", "string", "json"});
  const auto is_given = [&](const std::string& key) { return static_cast<bool>(field[key]); };
  if (std::ranges::count_if(sources, is_given) != 1) {
    field.refuse("must have exactly one of uri, zeros, int, float, bool, string and json");
  }
  for (const char* key : {"key", "dtype"}) {
    if (field[key] && !field["uri"]) field[key].refuse("is only for a uri");
  }
  Argument argument{.shard = read_splits(field["shard"], mesh_of(spec))};
  if (field["uri"]) {
    argument.uri = read_shared_uri(field["uri"], scope);
    if (field["key"]) argument.key = read_c_text(field["key"], kMaxKeyLength);
    if (field["dtype"]) argument.dtype = read_dtype(field["dtype"]);
  } else if (field["zeros"]) {
    read_zeros(field["zeros"], argument);
  } else {
    if (field["shard"]) field["shard"].refuse("is only for a uri or zeros");
    const auto source = std::ranges::find_if(sources, is_given);
    const auto kind = static_cast<ValueKind>(source - sources.begin());
    argument.value = read_value(field[*source], kind, spec.runtime);
  }
  return argument;
}

Result read_result(const Field& field, const UriScope& scope, const Spec& spec) {
  field.allow_only({"uri", "key", "shard"});
  Result result{.shard = read_splits(field["shard"], mesh_of(spec))};
  if (!field["uri"]) {
    for (const char* key : {"key", "shard"}) {
      if (field[key]) field[key].refuse("is only for a uri");
    }
    return result;
  }
  result.uri = read_shared_uri(field["uri"], scope);
  require_item(field["uri"], scope);
  if (!result.shard.empty() && split_uri(result.uri).scheme == Scheme::Http) {
    field["uri"].refuse("ranks cannot write parts of one file over HTTP; use s3:// or a volume");
  }
  if (const Field key = field["key"]) {
    result.key = read_c_text(key, kMaxKeyLength);
    const FileFormat format = format_of(result.uri);
    if (format == FileFormat::Npy) key.refuse("needs a uri that ends in .npz or .safetensors");
    if (result.key->empty() || result.key->contains('\\') || result.key == "__metadata__") {
      key.refuse("must not be empty or __metadata__, or hold a backslash");
    }
  }
  return result;
}

// Results share a file only under keys of their own.
void check_keys(const std::vector<Field>& fields, const std::vector<Result>& results) {
  std::map<std::string, std::set<std::optional<std::string>>> keys;
  for (size_t index = 0; index < results.size(); ++index) {
    const auto& [uri, key, shard] = results[index];
    auto& taken = keys[uri];
    const bool is_new = taken.insert(key).second;
    if (!uri.empty() && (!is_new || (taken.size() > 1 && taken.contains(std::nullopt)))) {
      fields[index].refuse("shares {} with an earlier result, so each needs a key of its own",
                           redact_uri(uri));
    }
  }
}

Json encode_place(const std::string& uri, const std::optional<std::string>& key,
                  const Sharding& shard) {
  Json json = Json::object();
  if (!uri.empty()) json["uri"] = uri;
  if (key) json["key"] = *key;
  for (const auto& [axis, over] : shard) json["shard"].push_back({{"axis", axis}, {"over", over}});
  return json;
}

}  // namespace

void read_sharding(const Field& field, const UriScope& scope, Spec& spec) {
  for (const char* key : {"mesh", "arguments", "results"}) {
    if (field[key] && !spec.command.empty()) field[key].refuse("cannot be used with a command");
  }
  if (field["mesh"])
    spec.mesh = read_mesh(field["mesh"], group_size(spec), spec.items ? "each group" : "the job");
  for (const Field& item : field["arguments"].items(kMaxArguments)) {
    spec.arguments.push_back(read_argument(item, scope, spec));
  }
  if (field["results"] && field["outputs"]) field["results"].refuse("cannot be used with outputs");
  const std::vector<Field> results = field["results"].items(kMaxArguments);
  for (const Field& item : results) spec.results.push_back(read_result(item, scope, spec));
  check_keys(results, spec.results);
}

void encode_sharding(const Spec& spec, Json& json) {
  if (const auto& mesh = spec.mesh) {
    json["mesh"] = {{"axes", mesh->axes}, {"shape", mesh->shape}};
    if (!mesh->ranks.empty()) json["mesh"]["ranks"] = mesh->ranks;
  }
  for (const auto& [uri, key, zeros, dtype, shard, value] : spec.arguments) {
    Json entry = encode_place(uri, key, shard);
    if (zeros) entry["zeros"] = {{"shape", *zeros}, {"dtype", dtype}};
    if (!zeros && !dtype.empty()) entry["dtype"] = dtype;
    if (value) {
      entry[name_of(value->kind)] =
          value->kind == ValueKind::String ? Json(value->text) : Json::parse(value->text);
    }
    json["arguments"].push_back(std::move(entry));
  }
  for (const auto& [uri, key, shard] : spec.results) {
    json["results"].push_back(encode_place(uri, key, shard));
  }
}

}  // namespace rankrun::inline api
