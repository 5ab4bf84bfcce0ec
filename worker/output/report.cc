#include "worker/output/report.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/api/uris.h"
#include "common/base/meters.h"
#include "common/base/text.h"
#include "data/storage/copy.h"
#include "data/storage/storage.h"
#include "worker/output/fingerprints.h"

namespace rankrun::worker::output {
namespace {

double mean_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

// The figures of the slowest rank, from each rank's samples.
BenchmarkResult summarise(int64_t number, std::vector<std::vector<double>> samples) {
  const auto slowest = std::ranges::max_element(samples, {}, mean_of);
  std::vector<double> sorted = *slowest;
  std::ranges::sort(sorted);
  const double mean = mean_of(sorted);
  std::vector<double> squares = sorted;
  for (double& value : squares) value = (value - mean) * (value - mean);
  return {.rank = static_cast<int>(slowest - samples.begin()),
          .number = number,
          .mean = mean,
          .median = (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2,
          .min = sorted.front(),
          .max = sorted.back(),
          .std = std::sqrt(mean_of(squares)),
          .samples = std::move(samples)};
}

// Keys stay in the order in which a reader wants them.
using Ordered = nlohmann::ordered_json;

Ordered output_entry(const OutputRecord& output) {
  Ordered tensors = Ordered::array();
  for (const auto& [key, tensor] : output.tensors) {
    Ordered& entry = tensors.emplace_back(key ? Ordered{{"key", *key}} : Ordered::object());
    entry.update({{"dtype", name_of(tensor.dtype)}, {"shape", tensor.shape}});
  }
  return {{"uri", output.uri},
          {"size", output.size},
          {"checksum", {{"algorithm", storage::kChecksumAlgorithm}, {"value", output.checksum}}},
          {"tensors", tensors}};
}

Ordered heading(const Setup& setup, int attempt) {
  Ordered json = {{"formatVersion", kReportFormat},
                  {"job", {{"name", setup.job.name}, {"uid", setup.job.uid}}},
                  {"attempt", attempt}};
  if (has_folder_outputs(setup.job.spec)) json["uri"] = locate_report(setup).value().redacted();
  if (has_requirements(setup.job.spec)) json["packages"] = setup.pod.software.packages;
  return json;
}

// Adds what the ranks' records say to `json`.
Summary join_records(const Spec& spec, std::span<const std::string> records, Ordered& json) {
  Summary summary;
  const Ordered first = Ordered::parse(records.front());
  std::vector<std::vector<double>> samples;
  std::vector<int> also_wrong;
  Ordered ranks = Ordered::array();
  Ordered outputs = Ordered::array();
  for (const std::string& text : records) {
    const Ordered record = Ordered::parse(text);
    if (record.at("module") != first.at("module")) {
      throw Error(Reason::BadModule,
                  "module {} is not the same file for ranks 0 and {}: it changed while the job "
                  "started, or differs between nodes",
                  first.at("module").at("uri").get<std::string>(), ranks.size());
    }
    for (const auto& [stage, seconds] : record.at("rank").at("timings").get<Timings>()) {
      summary.timings[stage] = std::max(summary.timings[stage], seconds);
    }
    if (spec.benchmark) samples.push_back(record.at("rank").at("samples"));
    if (record.contains("mismatch") && summary.failure) also_wrong.push_back(std::ssize(ranks));
    if (record.contains("mismatch") && !summary.failure)
      summary.failure = Json(record.at("mismatch")).get<Failure>();
    ranks.push_back(record.at("rank"));
    for (const Ordered& output : record.at("outputs")) outputs.push_back(output);
  }
  if (!also_wrong.empty()) summary.failure->message += "; also wrong: " + name_ranks(also_wrong);

  if (spec.command.empty()) {
    json["module"] = first.at("module");
    json["transport"] = first.at("transport");
  }
  if (spec.benchmark) {
    summary.benchmark = summarise(first.at("number"), std::move(samples));
    json["benchmark"] = Json(*summary.benchmark);
    json["benchmark"].erase("samples");
  }
  json["outputs"] = std::move(outputs);
  json["ranks"] = std::move(ranks);
  return summary;
}

}  // namespace

std::optional<storage::Uri> locate_report(const Setup& setup) {
  return report_uri(setup.job).transform(
      [&](const std::string& uri) { return storage::Uri(uri, setup.pod.base_folder); });
}

std::string text_of(const RankRecord& record) {
  Ordered json = {{"module", {{"uri", record.module_uri}, {"sha256", record.module_sha256}}},
                  {"transport", record.transport},
                  {"number", record.samples.number},
                  {"rank",
                   {{"rank", record.rank},
                    {"pod", record.pod},
                    {"node", record.node},
                    {"device", record.device},
                    {"timings", record.timings}}}};
  if (!record.samples.seconds.empty()) json["rank"]["samples"] = record.samples.seconds;
  if (!record.fingerprint.empty()) json["rank"]["fingerprint"] = record.fingerprint;
  if (record.mismatch) json["mismatch"] = Json(*record.mismatch);
  Ordered& outputs = json["outputs"] = Ordered::array();
  for (const OutputRecord& output : record.outputs) {
    outputs.push_back(record.has_results ? Ordered::object() : Ordered{{"rank", record.rank}});
    outputs.back().update(output_entry(output));
  }
  return json_text(json);
}

std::string as_published(const std::string& record, double seconds) {
  Ordered json = Ordered::parse(record);
  json["rank"]["timings"]["publish"] = seconds;
  Ordered& outputs = json["outputs"];
  const size_t count = json["rank"].contains("fingerprint") ? outputs.size() : 0;
  storage::for_each_file(std::vector<uint64_t>(count), [&](size_t index) {
    Ordered& output = outputs.at(index);
    const std::string version = stamp_of({output.at("uri").get<std::string>(), "/"});
    if (!version.empty()) output["version"] = version;
  });
  return json_text(json);
}

Report make_report(const Setup& setup, int attempt, std::span<const std::string> records) {
  Ordered json = heading(setup, attempt);
  Summary summary = join_records(setup.job.spec, records, json);
  if (summary.failure) json["failure"] = Json(*summary.failure);
  return {json_text(json, 2) + '\n', std::move(summary)};
}

std::string item_entry(const Job& job, int attempt, const ItemOutcome& outcome) {
  Ordered json = {{"index", outcome.item},
                  {"name", item_name(*job.spec.items, outcome.item)},
                  {"outcome", !outcome.is_final ? "Retried"
                              : outcome.failure ? "Failed"
                                                : "Succeeded"},
                  {"tries", outcome.tries},
                  {"attempt", attempt},
                  {"group", outcome.group}};
  if (outcome.failure) json["failure"] = Json(*outcome.failure);
  if (!outcome.records.empty()) {
    const Timings timings = join_records(job.spec, outcome.records, json).timings;
    json["timings"] = timings;
  }
  return json_text(json);
}

// An item to a line. A million of them would not fit in memory as a tree.
std::string make_items_report(const Setup& setup, int attempt,
                              std::span<const std::string_view> entries,
                              const std::optional<Failure>& failure) {
  Ordered json = heading(setup, attempt);
  if (failure) json["failure"] = Json(*failure);
  std::string text = json_text(json, 2);
  text.replace(text.size() - 2, 2, ",\n  \"items\": [");
  constexpr size_t kRoomAround = 64;
  size_t size = text.size() + kRoomAround;
  for (const std::string_view entry : entries) size += entry.size() + kRoomAround;
  text.reserve(size);
  for (int index = 0; const std::string_view entry : entries) {
    text += index == 0 ? "\n    " : ",\n    ";
    text += !entry.empty() ? std::string(entry)
                           : json_text(Ordered{{"index", index},
                                               {"name", item_name(*setup.job.spec.items, index)},
                                               {"outcome", "NotRun"}});
    ++index;
  }
  return std::move(text) + "\n  ]\n}\n";
}

std::string make_failure_record(const Job& job, const Failure& failure, const LastLines& lines) {
  nlohmann::ordered_json record = {{"formatVersion", kReportFormat},
                                   {"job", {{"name", job.name}, {"uid", job.uid}}},
                                   {"time", format_time(now())}};
  record["failure"] = Json(failure);
  record["ranks"] = nlohmann::ordered_json::array();
  for (const auto& [rank, text] : lines) {
    record["ranks"].push_back({{"rank", rank}, {"lastLines", redact_text(text)}});
  }
  return json_text(record, 2) + '\n';
}

void remove_failure_record(const Setup& setup) try {
  const std::optional<std::string> text = failure_record_uri(setup.job);
  if (!text) return;
  const storage::Uri uri(*text, setup.pod.base_folder);
  const std::string version = storage::version_of(uri).value_or("");
  if (!version.empty()) storage::remove(uri, version);
} catch (const Error& error) {
  say("the record of an earlier failure is left behind: {}", error.what());
}

}  // namespace rankrun::worker::output
