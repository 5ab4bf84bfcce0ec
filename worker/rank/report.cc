#include "worker/rank/report.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "worker/storage/checksum.h"

namespace rankrun {
namespace {

// Keys stay in the order in which a reader wants them.
using Ordered = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

std::string dump(const Ordered& json, int indent) {
  return json.dump(indent, ' ', false, Ordered::error_handler_t::replace);
}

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

}  // namespace

std::string encode(const RankRecord& record) {
  Ordered json = {{"module", record.module_sha256},
                  {"rank",
                   {{"rank", record.rank},
                    {"pod", record.pod},
                    {"node", record.node},
                    {"device", record.device},
                    {"timings", record.timings}}}};
  if (!record.samples.seconds.empty()) json["rank"]["samples"] = record.samples.seconds;
  Ordered& outputs = json["outputs"] = Ordered::array();
  for (const OutputRecord& output : record.outputs) {
    outputs.push_back(record.has_results ? Ordered::object() : Ordered{{"rank", record.rank}});
    outputs.back().update(output_entry(output));
  }
  return dump(json, -1);
}

Report make_report(const Job& job, int attempt, const RankRecord& first,
                   std::span<const std::string> records) {
  Report report;
  std::vector<std::vector<double>> samples;
  Ordered ranks = Ordered::array();
  Ordered outputs = Ordered::array();
  for (const std::string& text : records) {
    const Ordered record = Ordered::parse(text);
    if (record.at("module") != first.module_sha256) {
      throw Error(Reason::BadModule,
                  "module {} is not the same file for ranks 0 and {}: it changed while the job "
                  "started, or differs between nodes",
                  first.module_uri, ranks.size());
    }
    for (const auto& [stage, seconds] : record.at("rank").at("timings").get<Timings>()) {
      report.slowest[stage] = std::max(report.slowest[stage], seconds);
    }
    if (job.spec.benchmark) samples.push_back(record.at("rank").at("samples"));
    ranks.push_back(record.at("rank"));
    for (const Ordered& output : record.at("outputs")) outputs.push_back(output);
  }

  Ordered json = {{"formatVersion", kFormatVersion},
                  {"job", {{"name", job.name}, {"uid", job.uid}}},
                  {"attempt", attempt}};
  if (job.spec.command.empty()) {
    json["module"] = {{"uri", first.module_uri}, {"sha256", first.module_sha256}};
    json["transport"] = first.transport;
  }
  if (job.spec.benchmark) {
    report.benchmark = summarise(first.samples.number, std::move(samples));
    json["benchmark"] = Json(*report.benchmark);
    json["benchmark"].erase("samples");
  }
  json["outputs"] = std::move(outputs);
  json["ranks"] = std::move(ranks);
  report.text = dump(json, 2) + '\n';
  return report;
}

}  // namespace rankrun
