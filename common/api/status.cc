#include "common/api/status.h"

#include <algorithm>
#include <array>
#include <utility>

#include <nlohmann/json.hpp>

#include "common/api/limits.h"
#include "common/base/text.h"

namespace rankrun::inline api {
namespace {

// In the order of Phase.
constexpr auto kPhases = std::to_array<std::string_view>(
    {"Pending", "Running", "Restarting", "Suspended", "Succeeded", "Failed"});

Phase phase_named(std::string_view name) {
  const auto* found = std::ranges::find(kPhases, name);
  if (found == kPhases.end()) throw Error(Reason::SystemError, "unknown phase \"{}\"", name);
  return static_cast<Phase>(found - kPhases.begin());
}

void put_text(Json& json, const char* key, const std::string& text) {
  if (!text.empty()) json[key] = text;
}

// With microseconds, since timings are computed from stored times.
void put_time(Json& json, const char* key, std::optional<Time> time) {
  if (time) json[key] = format_micro_time(*time);
}

template <typename Value>
std::optional<Value> get_optional(const Json& json, const char* key) {
  const auto found = json.find(key);
  if (found == json.end() || found->is_null()) return std::nullopt;
  return found->get<Value>();
}

std::optional<Time> get_time(const Json& json, const char* key) {
  return parse_time(json.value(key, ""));
}

Json encode(const Condition& condition) {
  return {{"type", condition.type},
          {"status", condition.status ? "True" : "False"},
          {"reason", condition.reason},
          {"message", condition.message},
          {"lastTransitionTime", format_time(condition.last_transition_time)}};
}

Condition decode_condition(const Json& json) {
  return {.type = json.value("type", ""),
          .status = json.value("status", "") == "True",
          .reason = json.value("reason", ""),
          .message = json.value("message", ""),
          .last_transition_time = get_time(json, "lastTransitionTime").value_or(Time{})};
}

void encode_recovery(const Status& status, Json& json) {
  if (status.checkpoint) json["checkpoint"] = *status.checkpoint;
  if (const auto& goodput = status.goodput) {
    json["goodput"] = {{"ratio", goodput->ratio()},
                       {"keptSeconds", goodput->kept_seconds},
                       {"lostSeconds", goodput->lost_seconds}};
    put_time(json["goodput"], "countedTime", goodput->counted_time);
  }
  for (const auto& [node, losses] : status.lost_nodes) {
    json["lostNodes"].push_back({{"name", node}, {"losses", losses}});
  }
  for (const auto& [index, place] : status.spares) {
    Json& spare = json["spares"].emplace_back(Json{{"index", index}});
    if (place) spare["replaces"] = *place;
  }
  if (status.spares_made != 0) json["sparesMade"] = status.spares_made;
}

void decode_recovery(const Json& json, Status& status) {
  status.checkpoint = get_optional<StoredCheckpoint>(json, "checkpoint");
  if (const auto goodput = json.find("goodput"); goodput != json.end()) {
    status.goodput = {goodput->value("keptSeconds", 0.0), goodput->value("lostSeconds", 0.0),
                      get_time(*goodput, "countedTime")};
  }
  for (const Json& node : json.value("lostNodes", Json::array())) {
    status.lost_nodes[node.value("name", "")] = node.value("losses", 0);
  }
  for (const Json& spare : json.value("spares", Json::array())) {
    status.spares[spare.value("index", 0)] = get_optional<int>(spare, "replaces");
  }
  status.spares_made = json.value("sparesMade", 0);
}

}  // namespace

std::string_view name_of(Phase phase) { return kPhases.at(std::to_underlying(phase)); }

int generation_of(const Status& status, int pod_index) {
  const auto replaced = status.replaced_pods.find(pod_index);
  return replaced == status.replaced_pods.end() ? status.pod_generation : replaced->second;
}

int pod_behind(const Status& status, int pod_index) {
  for (const auto& [spare, place] : status.spares) {
    if (place == pod_index) return spare;
  }
  return pod_index;
}

std::set<std::string> avoided_nodes(const Status& status) {
  std::set<std::string> nodes;
  for (const auto& [node, losses] : status.lost_nodes) {
    if (losses > 1) nodes.insert(node);
  }
  return nodes;
}

const Condition* find_condition(const Status& status, std::string_view type) {
  const auto found = std::ranges::find(status.conditions, type, &Condition::type);
  return found == status.conditions.end() ? nullptr : &*found;
}

Failure presentable(Failure failure) {
  failure.message = printable(redact_text(failure.message), kMaxFailureMessageBytes);
  for (std::string* name : {&failure.pod, &failure.node, &failure.signal}) {
    *name = printable(*name, kMaxStatusNameBytes);
  }
  failure.item = printable(failure.item, 4 * kMaxItemNameLength);
  failure.stacks = printable(failure.stacks, kMaxFailureStacksBytes);
  return failure;
}

Failure in_brief(Failure failure) {
  std::string& text = failure.message;
  const size_t first_end = text.find('\n');
  if (first_end == std::string::npos) return failure;
  const std::string last = text.substr(text.rfind('\n') + 1);
  text.resize(first_end);
  if (!text.contains(last)) text += (text.ends_with(':') ? " " : " [...] ") + last;
  return failure;
}

void to_json(Json& json, const Failure& failure) {
  const Failure shown = presentable(failure);
  json = {{"reason", name_of(shown.reason)}, {"message", shown.message}};
  put_text(json, "item", shown.item);
  if (shown.rank) json["rank"] = *shown.rank;
  put_text(json, "pod", shown.pod);
  put_text(json, "node", shown.node);
  if (shown.exit_code) json["exitCode"] = *shown.exit_code;
  put_text(json, "signal", shown.signal);
  put_text(json, "stacks", shown.stacks);
}

void from_json(const Json& json, Failure& failure) {
  failure = {.reason = reason_named(json.at("reason").get<std::string>()),
             .message = json.value("message", ""),
             .rank = get_optional<int>(json, "rank"),
             .pod = json.value("pod", ""),
             .node = json.value("node", ""),
             .exit_code = get_optional<int>(json, "exitCode"),
             .signal = json.value("signal", ""),
             .item = json.value("item", ""),
             .stacks = json.value("stacks", "")};
}

void to_json(Json& json, const BenchmarkResult& result) {
  json = {{"rank", result.rank},     {"number", result.number}, {"mean", result.mean},
          {"median", result.median}, {"min", result.min},       {"max", result.max},
          {"std", result.std}};
  if (!result.samples.empty()) json["samples"] = result.samples;
}

void from_json(const Json& json, BenchmarkResult& result) {
  result = {.rank = json.at("rank"),
            .number = json.at("number"),
            .mean = json.at("mean"),
            .median = json.at("median"),
            .min = json.at("min"),
            .max = json.at("max"),
            .std = json.at("std"),
            .samples = json.value("samples", decltype(result.samples){})};
}

void to_json(Json& json, const ItemCounts& counts) {
  json = {{"total", counts.total}, {"succeeded", counts.succeeded}, {"failed", counts.failed}};
}

void from_json(const Json& json, ItemCounts& counts) {
  counts = {json.value("total", 0), json.value("succeeded", 0), json.value("failed", 0)};
}

void to_json(Json& json, const ByteCounts& counts) {
  json = {{"read", counts.read}, {"written", counts.written}};
}

void from_json(const Json& json, ByteCounts& counts) {
  counts = {json.value("read", int64_t{0}), json.value("written", int64_t{0})};
}

void to_json(Json& json, const StoredCheckpoint& checkpoint) {
  json = {{"number", checkpoint.number}, {"bytes", checkpoint.bytes}};
  put_time(json, "time", checkpoint.time);
  if (checkpoint.restored_by != 0) json["restoredBy"] = checkpoint.restored_by;
}

void from_json(const Json& json, StoredCheckpoint& checkpoint) {
  checkpoint = {json.value("number", int64_t{0}), json.value("bytes", int64_t{0}),
                get_time(json, "time").value_or(Time{}), json.value("restoredBy", 0)};
}

void to_json(Json& json, const Status& status) {
  json = {{"phase", name_of(status.phase)}};
  if (status.attempt != 0) json["attempt"] = status.attempt;
  if (status.observed_generation != 0) json["observedGeneration"] = status.observed_generation;
  for (const Condition& each : status.conditions) json["conditions"].push_back(encode(each));
  put_time(json, "startTime", status.start_time);
  put_time(json, "completionTime", status.completion_time);
  if (!status.timings.empty()) json["timings"] = status.timings;
  put_text(json, "report", status.report);
  if (status.benchmark) json["benchmark"] = *status.benchmark;
  if (status.items) json["items"] = *status.items;
  if (status.packages) json["packages"] = *status.packages;
  if (status.bytes != ByteCounts{}) json["bytes"] = status.bytes;
  if (status.failure) json["failure"] = *status.failure;
  if (status.failures != 0) json["failures"] = status.failures;
  put_time(json, "restartTime", status.restart_time);
  if (status.met_attempt != 0) json["metAttempt"] = status.met_attempt;
  if (const auto& missing = status.missing_pod) {
    json["missingPod"] = {{"index", missing->index}, {"since", format_micro_time(missing->since)}};
  }
  for (const auto& [index, generation] : status.replaced_pods) {
    json["replacedPods"].push_back({{"index", index}, {"generation", generation}});
  }
  if (!status.bad_nodes.empty()) json["badNodes"] = status.bad_nodes;
  for (const auto& [index, tries] : status.oom_items) {
    json["oomItems"].push_back({{"index", index}, {"tries", tries}});
  }
  if (status.pod_generation != 0) json["podGeneration"] = status.pod_generation;
  put_time(json, "scheduledTime", status.scheduled_time);
  put_text(json, "coordinator", status.coordinator);
  if (status.commit_granted) json["commitGranted"] = true;
  put_text(json, "queue", status.queue);
  put_time(json, "partlyPlacedTime", status.partly_placed_time);
  put_time(json, "interruptionTime", status.interruption_time);
  if (!status.pool_pods.empty()) json["poolPods"] = status.pool_pods;
  if (status.pool_ranks_per_pod != 0) json["poolRanksPerPod"] = status.pool_ranks_per_pod;
  put_text(json, "certificate", status.certificate);
  encode_recovery(status, json);
}

void from_json(const Json& json, Status& status) {
  status = {};
  if (json.is_null()) return;
  status.phase = phase_named(json.value("phase", "Pending"));
  status.attempt = json.value("attempt", 0);
  status.observed_generation = json.value("observedGeneration", int64_t{0});
  for (const Json& each : json.value("conditions", Json::array())) {
    status.conditions.push_back(decode_condition(each));
  }
  status.start_time = get_time(json, "startTime");
  status.completion_time = get_time(json, "completionTime");
  status.timings = json.value("timings", Timings{});
  status.report = json.value("report", "");
  status.benchmark = get_optional<BenchmarkResult>(json, "benchmark");
  status.items = get_optional<ItemCounts>(json, "items");
  status.packages = get_optional<Packages>(json, "packages");
  status.bytes = json.value("bytes", ByteCounts{});
  status.failure = get_optional<Failure>(json, "failure");
  status.failures = json.value("failures", 0);
  status.restart_time = get_time(json, "restartTime");
  status.met_attempt = json.value("metAttempt", 0);
  if (const auto missing = json.find("missingPod"); missing != json.end()) {
    status.missing_pod = {missing->value("index", 0), get_time(*missing, "since").value_or(Time{})};
  }
  for (const Json& pod : json.value("replacedPods", Json::array())) {
    status.replaced_pods[pod.value("index", 0)] = pod.value("generation", 0);
  }
  status.bad_nodes = json.value("badNodes", std::set<std::string>());
  for (const Json& item : json.value("oomItems", Json::array())) {
    status.oom_items[item.value("index", 0)] = item.value("tries", 0);
  }
  status.pod_generation = json.value("podGeneration", 0);
  status.scheduled_time = get_time(json, "scheduledTime");
  status.coordinator = json.value("coordinator", "");
  status.commit_granted = json.value("commitGranted", false);
  status.queue = json.value("queue", "");
  status.partly_placed_time = get_time(json, "partlyPlacedTime");
  status.interruption_time = get_time(json, "interruptionTime");
  status.pool_pods = json.value("poolPods", std::vector<std::string>());
  status.pool_ranks_per_pod = json.value("poolRanksPerPod", 0);
  status.certificate = json.value("certificate", "");
  decode_recovery(json, status);
}

std::string describe(const Failure& failure) {
  std::string who;
  if (failure.rank) who = fmt::format("rank {}", *failure.rank);
  if (!failure.pod.empty()) who += (who.empty() ? "pod " : " in pod ") + failure.pod;
  if (!failure.node.empty()) who += (who.empty() ? "node " : " on node ") + failure.node;
  if (!failure.item.empty()) who.insert(0, "item " + failure.item + (who.empty() ? "" : ", "));
  if (!who.empty()) who += ": ";
  return visible(fmt::format("{}{}: {}", who, name_of(failure.reason), failure.message));
}

}  // namespace rankrun::inline api
