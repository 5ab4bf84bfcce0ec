#include "common/api/messages.h"

#include <algorithm>
#include <array>
#include <utility>

#include <nlohmann/json.hpp>

namespace rankrun::inline api {
namespace {

// In the order of their enumerations.
constexpr auto kVerdicts = std::to_array<std::string_view>({"Proceed", "Wait", "Stop"});
constexpr auto kMilestones =
    std::to_array<std::string_view>({"Waiting", "Met", "Stalled", "Staged", "Succeeded", "Failed",
                                     "Items", "Rejected", "Checkpoint", "Stacks"});

template <typename Enum, size_t kCount>
Enum decode_name(const Json& json, const std::array<std::string_view, kCount>& names) {
  const auto* found = std::ranges::find(names, json.get<std::string>());
  if (found == names.end()) throw Error(Reason::SystemError, "unknown word {}", json.dump());
  return static_cast<Enum>(found - names.begin());
}

Json encode(const Caller& caller) {
  return {{"namespace", caller.name_space},
          {"jobName", caller.job_name},
          {"jobUid", caller.job_uid},
          {"podIndex", caller.pod_index},
          {"podUid", caller.pod_uid}};
}

Caller decode_caller(const Json& json) {
  return {.name_space = json.at("namespace"),
          .job_name = json.at("jobName"),
          .job_uid = json.at("jobUid"),
          .pod_index = json.at("podIndex"),
          .pod_uid = json.at("podUid")};
}

}  // namespace

void to_json(Json& json, Verdict verdict) { json = kVerdicts.at(std::to_underlying(verdict)); }

void from_json(const Json& json, Verdict& verdict) {
  verdict = decode_name<Verdict>(json, kVerdicts);
}

void to_json(Json& json, const LocateRequest& request) {
  json = {{"caller", encode(request.caller)}, {"listening", request.listening}};
  if (request.is_leaving) json["isLeaving"] = true;
  if (request.is_preparing) json["isPreparing"] = true;
  if (request.packages) json["packages"] = *request.packages;
  if (request.last_guest) json["lastGuest"] = *request.last_guest;
  if (request.is_watching) json["isWatching"] = true;
}

void from_json(const Json& json, LocateRequest& request) {
  request = {.caller = decode_caller(json.at("caller")),
             .listening = json.value("listening", ""),
             .is_leaving = json.value("isLeaving", false),
             .is_preparing = json.value("isPreparing", false),
             .is_watching = json.value("isWatching", false)};
  if (json.contains("lastGuest")) request.last_guest = json.at("lastGuest").get<std::string>();
  if (json.contains("packages")) request.packages = json.at("packages").get<Packages>();
}

void to_json(Json& json, const Location& location) {
  json = {{"verdict", location.verdict}, {"explanation", location.explanation},
          {"attempt", location.attempt}, {"coordinator", location.coordinator},
          {"ticket", location.ticket},   {"attemptKey", location.attempt_key}};
  if (!location.oom_items.empty()) json["oomItems"] = location.oom_items;
  if (location.packages) json["packages"] = *location.packages;
  if (!location.image.empty()) json["image"] = location.image;
  if (location.failure) json["failure"] = *location.failure;
  if (location.pod_index) json["podIndex"] = *location.pod_index;
  if (const auto& guest = location.guest) {
    json["guest"] = {{"job", guest->job},
                     {"token", guest->token},
                     {"podIndex", guest->pod_index},
                     {"turn", guest->turn}};
  }
}

void from_json(const Json& json, Location& location) {
  location = {.verdict = json.at("verdict"),
              .explanation = json.value("explanation", ""),
              .attempt = json.value("attempt", 0),
              .coordinator = json.value("coordinator", ""),
              .ticket = json.value("ticket", ""),
              .attempt_key = json.value("attemptKey", ""),
              .oom_items = json.value("oomItems", std::map<int, int>()),
              .image = json.value("image", "")};
  if (json.contains("packages")) location.packages = json.at("packages").get<Packages>();
  if (json.contains("failure")) location.failure = json.at("failure").get<Failure>();
  if (json.contains("podIndex")) location.pod_index = json.at("podIndex").get<int>();
  if (const auto guest = json.find("guest"); guest != json.end()) {
    location.guest = {guest->at("job"), guest->at("token"), guest->at("podIndex"),
                      guest->at("turn")};
  }
}

void to_json(Json& json, const Progress& progress) {
  json = {{"caller", encode(progress.caller)},
          {"attempt", progress.attempt},
          {"milestone", kMilestones.at(std::to_underlying(progress.milestone))},
          {"timings", progress.timings},
          {"report", progress.report},
          {"bytes", progress.bytes},
          {"absentPods", progress.absent_pods}};
  if (progress.failure) json["failure"] = *progress.failure;
  if (!progress.bad_pods.empty()) json["badPods"] = progress.bad_pods;
  if (progress.has_no_gpu) json["hasNoGpu"] = true;
  if (progress.items) json["items"] = *progress.items;
  if (progress.benchmark) json["benchmark"] = *progress.benchmark;
  if (progress.checkpoint) {
    json["checkpoint"] = *progress.checkpoint;
    json["savedSeconds"] = progress.saved_seconds;
  }
}

void from_json(const Json& json, Progress& progress) {
  progress = {.caller = decode_caller(json.at("caller")),
              .attempt = json.at("attempt"),
              .milestone = decode_name<Milestone>(json.at("milestone"), kMilestones),
              .timings = json.value("timings", Timings{}),
              .report = json.value("report", ""),
              .absent_pods = json.value("absentPods", std::vector<int>()),
              .bytes = json.value("bytes", ByteCounts{}),
              .bad_pods = json.value("badPods", std::map<int, std::string>()),
              .has_no_gpu = json.value("hasNoGpu", false),
              .saved_seconds = json.value("savedSeconds", 0.0)};
  if (json.contains("checkpoint"))
    progress.checkpoint = json.at("checkpoint").get<StoredCheckpoint>();
  if (json.contains("failure")) progress.failure = json.at("failure").get<Failure>();
  if (json.contains("items")) progress.items = json.at("items").get<ItemCounts>();
  if (json.contains("benchmark")) progress.benchmark = json.at("benchmark").get<BenchmarkResult>();
}

}  // namespace rankrun::inline api
