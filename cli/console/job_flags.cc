#include "cli/console/job_flags.h"

#include <CLI/CLI.hpp>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "common/api/job.h"
#include "common/base/error.h"
#include "operator/controller/kueue.h"
#include "operator/controller/names.h"

namespace rankrun::console {
namespace {

constexpr const char* kJobGroup = "In place of a manifest";

}  // namespace

CLI::Option* as_duration(CLI::Option* option, double least) {
  const std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  return option->transform(CLI::AsNumberWithUnit(units).description(""))
      ->check(CLI::Range(least, 1e9).description(""))
      ->type_name("DURATION");
}

void declare_job_flags(CLI::App& run, JobFlags& flags, const char* ranks_names) {
  const auto add = [&](const char* names, auto& value, const char* help) {
    return run.add_option(names, value, help)->group(kJobGroup);
  };
  add("--module", flags.module, "The module's file or URI");
  add("--runtime", flags.runtime, "If the extension does not tell")
      ->check(CLI::IsMember(kRuntimes | std::views::transform(&RuntimeInfo::name) |
                            std::ranges::to<std::vector<std::string>>()));
  add("--function", flags.function, "The function to call; main by default");
  add(ranks_names, flags.ranks, "By default, one for each input or output");
  add("--ranks-per-pod", flags.ranks_per_pod, "1 by default");
  add("--device", flags.device, "cpu by default")->check(CLI::IsMember({"cpu", "cuda"}));
  add("--inputs", flags.inputs, "A shard for each rank, one name with {rank}, or a FOLDER/");
  add("--outputs", flags.outputs, "Where the results go, in the same form");
  add("--expect", flags.expect, "The right answers, in the same form");
  add("--glob", flags.glob, "Files to make an item of each, as 'docs/**/*.txt'");
  add("--checkpoint", flags.checkpoint, "A FOLDER/ on S3 or a volume, for checkpoints");
  run.add_flag("--resume", flags.resume, "Skip the items that are done, or go on from a checkpoint")
      ->group(kJobGroup);
  add("--file", flags.files, "A file or FOLDER/ for the ranks' working folder")
      ->allow_extra_args(false);
  add("--requirements", flags.requirements, "A requirements.txt with Python packages to add");
  add("--env", flags.env, "NAME=VALUE for the ranks")->allow_extra_args(false);
  add("--image", flags.image, "Your own image for the ranks, on a cluster");
  add("--queue", flags.queue, "A LocalQueue of Kueue's, on a cluster");
  add("--pool", flags.pool, "A RankPool to run in, on a cluster");
  add("--backoff-limit", flags.backoff_limit, "Restarts after failures; 3 by default");
  as_duration(add("--timeout", flags.timeout_seconds, "For the whole job, as 90s or 10m"), 1);
  as_duration(add("--stall-timeout", flags.stall_timeout_seconds, "For a wait in a collective"), 1);
  run.add_flag("--benchmark", flags.benchmark, "Time the function")->group(kJobGroup);
  add("--number", flags.number, "Calls in each sample of the timing");
  add("--repeat", flags.repeat, "Samples of the timing");
  add("--min-repeat-ms", flags.min_repeat_ms, "The least length of a sample");
}

void take_command(std::vector<std::string>& words, JobFlags& flags) {
  const auto mark = std::ranges::find(words, "--");
  if (mark != words.end()) flags.command.assign(mark + 1, words.end());
  words.erase(mark, words.end());
}

void check_job_flags(const CLI::App& run, const JobFlags& flags, bool has_manifest) {
  if (!has_manifest && flags.module.empty() && flags.command.empty()) {
    throw CLI::RequiredError("A manifest, --module or a command after --");
  }
  if (!has_manifest) return;
  if (!flags.command.empty()) throw CLI::ExcludesError("A manifest", "a command");
  for (const CLI::Option* flag : run.parse_order()) {
    if (flag->get_group() == kJobGroup) throw CLI::ExcludesError("A manifest", flag->get_name());
  }
}

std::string manifest_of(const JobFlags& flags) try {
  Json job = {
      {"apiVersion", kApiVersion}, {"kind", kKind}, {"metadata", {{"generateName", "run-"}}}};
  Json& spec = job["spec"];
  const auto put = [&]<typename Value>(const char* pointer, const Value& value) {
    if constexpr (requires { value.empty(); }) {
      if (!value.empty()) spec[Json::json_pointer(pointer)] = value;
    } else if (value) {
      spec[Json::json_pointer(pointer)] = *value;
    }
  };
  spec["ranks"] = std::max({size_t{1}, flags.inputs.size(), flags.outputs.size()});
  put("/ranks", flags.ranks);
  put("/ranksPerPod", flags.ranks_per_pod);
  put("/module", flags.module);
  put("/runtime", flags.runtime);
  put("/function", flags.function);
  put("/command", flags.command);
  put("/device", flags.device);
  put("/pool", flags.pool);
  put("/inputs", flags.inputs);
  put("/outputs", flags.outputs);
  put("/expect/outputs", flags.expect);
  put("/requirements", flags.requirements);
  put("/items/glob", flags.glob);
  put("/checkpoint/uri", flags.checkpoint);
  if (flags.resume) spec[flags.checkpoint.empty() ? "items" : "checkpoint"]["resume"] = true;
  put("/backoffLimit", flags.backoff_limit);
  const auto whole = [](double seconds) { return std::llround(std::ceil(seconds)); };
  put("/activeDeadlineSeconds", flags.timeout_seconds.transform(whole));
  put("/stallTimeoutSeconds", flags.stall_timeout_seconds.transform(whole));
  if (flags.benchmark) spec["benchmark"] = Json::object();
  put("/benchmark/number", flags.number);
  put("/benchmark/repeat", flags.repeat);
  put("/benchmark/minRepeatMs", flags.min_repeat_ms);
  for (const std::string& file : flags.files) spec["files"].push_back({{"uri", file}});
  for (const std::string& pair : flags.env) {
    const size_t sign = pair.find('=');
    if (sign == pair.npos) throw Error(Reason::InvalidSpec, "--env takes NAME=VALUE");
    spec["env"].push_back({{"name", pair.substr(0, sign)}, {"value", pair.substr(sign + 1)}});
  }
  if (!flags.image.empty()) {
    spec["podTemplate"]["spec"]["containers"].push_back(
        {{"name", controller::kWorkerContainer}, {"image", flags.image}});
  }
  if (!flags.queue.empty()) job["metadata"]["labels"][controller::kueue::kQueueLabel] = flags.queue;
  return job.dump();
} catch (const Json::type_error&) {
  throw Error(Reason::InvalidSpec, "the flags must be valid UTF-8");
}

}  // namespace rankrun::console
