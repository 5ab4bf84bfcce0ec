#include "cli/kubectl/commands.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "common/api/job.h"
#include "common/base/error.h"
#include "operator/controller/kueue.h"
#include "operator/controller/names.h"

namespace rankrun::kubectl {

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
  put("/inputs", flags.inputs);
  put("/outputs", flags.outputs);
  put("/expect/outputs", flags.expect);
  put("/backoffLimit", flags.backoff_limit);
  if (flags.timeout_seconds)
    spec["activeDeadlineSeconds"] = std::llround(std::ceil(*flags.timeout_seconds));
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

}  // namespace rankrun::kubectl
