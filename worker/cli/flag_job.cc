#include "worker/cli/flag_job.h"

#include <nlohmann/json.hpp>

#include "operator/api/manifest.h"
#include "operator/base/error.h"

namespace rankrun {
namespace {

std::string literal(const std::string& path) {
  std::string escaped;
  for (const char letter : path) escaped.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  return escaped;
}

// To run_rank.py a brace is part of a file's name. It has no use for a single pattern.
std::vector<std::string> shard_uris(std::vector<std::string> paths) {
  if (paths.size() == 1 && paths.front().contains("{rank")) return paths;
  for (std::string& path : paths) path = literal(path);
  return paths;
}

}  // namespace

Job job_of(const RunRankFlags& flags) try {
  // run_rank.py takes a device's URI, and uses only the driver's name in it.
  const std::string driver = flags.driver.substr(0, flags.driver.find(':'));
  const Json spec = {{"module", literal(flags.module_filepath)},
                     {"runtime", "iree"},
                     {"function", flags.function},
                     {"iree", {{"driver", driver}}},
                     {"device", driver == "cuda" ? "cuda" : "cpu"},
                     {"ranks", flags.ranks.value_or(static_cast<int>(flags.inputs.size()))},
                     {"inputs", shard_uris(flags.inputs)},
                     {"outputs", shard_uris(flags.outputs)}};
  const Json job = {{"apiVersion", kApiVersion},
                    {"kind", kKind},
                    {"metadata", {{"name", "run"}}},
                    {"spec", spec}};
  return parse_manifest(job.dump()).front();
} catch (const Json::type_error&) {
  throw Error(Reason::InvalidSpec, "names must be valid UTF-8");
}

}  // namespace rankrun
