#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "common/api/limits.h"
#include "common/api/reader.h"
#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/base/text.h"

namespace rankrun::inline api {
namespace {

std::string read_digest(const Field& field) {
  std::string digest = lower(field.text());
  if (digest.size() != 64 || digest.find_first_not_of("0123456789abcdef") != digest.npos) {
    field.refuse("must be 64 hexadecimal digits");
  }
  return digest;
}

std::string read_runtime(const Field& field, std::string_view module) {
  if (const RuntimeInfo* usual = runtime_for(module); usual != nullptr && !field) {
    return std::string(usual->name);
  }
  std::vector<std::string> names;
  std::vector<std::string_view> endings;
  for (const RuntimeInfo& runtime : kRuntimes) {
    names.emplace_back(runtime.name);
    for (const std::string_view ending : runtime.endings) {
      if (!ending.empty()) endings.push_back(ending);
    }
  }
  if (field) return field.one_of(names);
  field.refuse("is required, since the module's name does not end in {} or {}",
               fmt::join(endings.begin(), endings.end() - 1, ", "), endings.back());
}

void read_module(const Field& field, const UriScope& scope, Spec& spec) {
  if (!field["module"]) field["module"].refuse("is required, unless the job has a command");
  spec.module = read_shared_uri(field["module"], scope);
  if (const Field digest = field["moduleSha256"]) {
    if (has_item(spec.module)) digest.refuse("cannot be used with a module that has {{item}}");
    spec.module_sha256 = read_digest(digest);
  }
  spec.runtime = read_runtime(field["runtime"], spec.module);
}

void read_command(const Field& field, Spec& spec) {
  for (const char* key : {"module", "moduleSha256", "runtime", "benchmark"}) {
    if (field[key]) field[key].refuse("cannot be used with a command");
  }
  if (spec.function != "main") field["function"].refuse("cannot be used with a command");
  for (const Field& word : field["command"].items(kMaxCommandWords)) {
    spec.command.push_back(read_c_text(word, kMaxCommandWordLength));
  }
  if (spec.command.empty() || spec.command.front().empty()) {
    field["command"].refuse("must begin with a program's name");
  }
}

std::string read_pool_name(const Field& field) {
  std::string name = field.text(kMaxPoolNameLength);
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") != name.npos) {
    field.refuse("must be a RankPool's name");
  }
  return name;
}

// A client's job and a pool's holder run what others bring.
void read_no_program(const Field& field, Spec& spec) {
  const Field own = field[field["client"] ? "client" : "holds"];
  for (const char* key : {"module", "command", "items", field["client"] ? "holds" : "pool"}) {
    if (field[key]) own.refuse("cannot be used with {}", key);
  }
  if (field["client"]) spec.client = read_digest(own);
  if (field["holds"]) spec.holds = read_pool_name(own);
  spec.runtime = std::ranges::find_if(kRuntimes, &RuntimeInfo::is_source)->name;
}

ExtraFile read_file_entry(const Field& field, const UriScope& scope) {
  field.allow_only({"uri", "path", "extract"});
  ExtraFile file{.uri = read_shared_uri(field["uri"], scope.with_folders())};
  if (const Field extract = field["extract"]) file.extract = extract.boolean();
  if (file.extract && is_folder(file.uri)) field["extract"].refuse("cannot be used with a folder");
  if (const Field path = field["path"]) {
    file.path = read_c_text(path, kMaxPathLength);
    const std::string padded = '/' + file.path + '/';
    if (file.path.starts_with('/') || padded.contains("/../")) {
      path.refuse("must be a relative path that stays within the working folder");
    }
    if (!file.extract && !is_folder(file.uri) && !file.path.empty() &&
        (padded.ends_with("//") || padded.ends_with("/./"))) {
      path.refuse("must end in the file's name, unless extract is true");
    }
  }
  return file;
}

void read_requirements(const Field& field, const UriScope& scope, Spec& spec) {
  if (spec.command.empty() && !runtime_named(spec.runtime).is_interpreted) {
    field.refuse("are Python's packages, and the runtime {} has no Python", spec.runtime);
  }
  if (field.is_text()) {
    spec.requirements_uri = read_shared_uri(field, scope);
    if (has_item(spec.requirements_uri)) field.refuse("serve all items, so cannot use {{item}}");
    return;
  }
  for (const Field& entry : field.items(kMaxRequirements)) {
    const std::string& line = spec.requirements.emplace_back(entry.text(kMaxUriLength));
    if (visible(line) != line || line.contains('\n')) entry.refuse("must be one line of text");
  }
}

RuntimeOptions read_options(const Field& field, const UriScope& scope, const Spec& spec) {
  field.allow_only({"driver", "parameters"});
  RuntimeOptions options;
  if (const Field driver = field["driver"]) {
    options.driver = read_c_text(driver, kMaxWordLength);
    const bool cuda = spec.device == DeviceKind::Cuda;
    if (!options.driver.empty() && (options.driver == "cuda") != cuda) {
      driver.refuse("must be cuda if the device is cuda, and only then");
    }
  }
  for (const Field& item : field["parameters"].items(kMaxFiles)) {
    item.allow_only({"scope", "uri"});
    const Field name = item["scope"];
    options.parameters.push_back({.scope = name ? read_c_text(name, kMaxWordLength) : "",
                                  .uri = read_shared_uri(item["uri"], scope)});
  }
  return options;
}

Benchmark read_benchmark(const Field& field, int ranks) {
  field.allow_only({"number", "repeat", "minRepeatMs", "flushCpuCache"});
  Benchmark benchmark;
  if (const Field number = field["number"]) benchmark.number = number.integer(1, INT32_MAX);
  if (const Field repeat = field["repeat"]) benchmark.repeat = repeat.integer(1, kMaxRepeat);
  if (const Field ms = field["minRepeatMs"]) benchmark.min_repeat_ms = ms.integer(0, INT32_MAX);
  if (const Field flush = field["flushCpuCache"]) benchmark.flush_cpu_cache = flush.boolean();
  if (benchmark.repeat * ranks > kMaxSamples) {
    field["repeat"].refuse("times the number of ranks may not be more than {}", kMaxSamples);
  }
  return benchmark;
}

}  // namespace

void read_program(const Field& field, const UriScope& scope, Spec& spec) {
  if (const Field function = field["function"]) {
    spec.function = read_c_text(function, kMaxFunctionLength);
    if (spec.function.empty()) function.refuse("must not be empty");
    if (function_has_item(spec)) read_shared_uri(function, scope);
  }
  if (const Field pool = field["pool"]) {
    spec.pool = read_pool_name(pool);
    for (const char* key : {"podTemplate", "scheduling", "gpu"}) {
      if (field[key]) field[key].refuse("cannot be used with a pool, which has its own");
    }
  }
  if (field["client"] || field["holds"]) {
    read_no_program(field, spec);
  } else if (field["command"]) {
    read_command(field, spec);
  } else {
    read_module(field, scope, spec);
  }
  for (const Field& file : field["files"].items(kMaxFiles)) {
    spec.files.push_back(read_file_entry(file, scope));
  }
  if (const Field requirements = field["requirements"])
    read_requirements(requirements, scope, spec);
  for (const RuntimeInfo& runtime : kRuntimes) {
    const Field options = field[runtime.name];
    if (!runtime.has_options || !options) continue;
    if (spec.runtime != runtime.name) options.refuse("is only for the runtime {}", runtime.name);
    spec.options = read_options(options, scope, spec);
  }
  if (const Field timing = field["benchmark"]) spec.benchmark = read_benchmark(timing, spec.ranks);
}

}  // namespace rankrun::inline api
