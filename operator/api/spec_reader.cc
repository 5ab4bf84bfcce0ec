#include "operator/api/spec_reader.h"

#include <algorithm>
#include <cctype>

#include "operator/api/limits.h"
#include "operator/api/placeholders.h"
#include "operator/api/uri_syntax.h"
#include "operator/base/text.h"

namespace rankrun {
namespace {

// Text that is handed to C interfaces, where a NUL would cut it short.
std::string read_c_text(const Field& field, size_t max_length) {
  std::string text = field.text(max_length);
  if (text.contains('\0')) field.refuse("must not hold a NUL character");
  return text;
}

// The last rank has the longest expansion.
std::string read_uri(const Field& field, std::string_view job_name, int last_rank) {
  std::string uri = field.text(kMaxUriLength);
  std::string expanded;
  try {
    expanded = UriTemplate(uri).expand(job_name, last_rank);
    check_uri(expanded);
  } catch (const Error& error) {
    field.refuse("{}", error.what());
  }
  if (expanded.size() > kMaxUriLength) {
    field.refuse("may not be more than {} bytes with its placeholders filled in", kMaxUriLength);
  }
  return uri;
}

std::string read_shared_uri(const Field& field, std::string_view job_name) {
  std::string uri = read_uri(field, job_name, 0);
  if (UriTemplate(uri).has_rank()) field.refuse("is one for the whole job, so cannot use {{rank}}");
  return uri;
}

std::vector<std::string> read_shard_uris(const Field& field, std::string_view job_name, int ranks) {
  std::vector<std::string> uris;
  if (!field) return uris;
  for (const Field& item : field.items(kMaxUrisPerList)) {
    uris.push_back(read_uri(item, job_name, ranks - 1));
  }
  if (std::ssize(uris) != ranks && !(uris.size() == 1 && UriTemplate(uris[0]).has_rank())) {
    field.refuse("has {} for {}; give one URI for each rank, or one URI with {{rank}}",
                 counted(std::ssize(uris), "URI"), counted(ranks, "rank"));
  }
  return uris;
}

std::string read_digest(const Field& field) {
  std::string digest = field.text();
  std::ranges::transform(digest, digest.begin(), [](unsigned char c) { return std::tolower(c); });
  if (digest.size() != 64 || digest.find_first_not_of("0123456789abcdef") != digest.npos) {
    field.refuse("must be 64 hexadecimal digits");
  }
  return digest;
}

RuntimeKind read_runtime(const Field& field, std::string_view module) {
  if (field) {
    field.one_of({"tvm"});
  } else if (!split_uri(module).path.ends_with(".so")) {
    field.refuse("is required, since the module's name does not end in .so");
  }
  return RuntimeKind::Tvm;
}

std::vector<EnvVar> read_env(const Field& field) {
  std::vector<EnvVar> env;
  for (const Field& item : field.items(kMaxEnvVars)) {
    item.allow_only({"name", "value"});
    EnvVar var{.name = item["name"].text(kMaxEnvNameLength)};
    const auto allowed = [](char c) { return c >= ' ' && c <= '~' && c != '='; };
    if (var.name.empty() || !std::ranges::all_of(var.name, allowed)) {
      item["name"].refuse("must be printable ASCII without \"=\", and not empty");
    }
    if (std::ranges::contains(env, var.name, &EnvVar::name)) {
      item.refuse("duplicate name {}", in_quotes(var.name));
    }
    if (const Field value = item["value"]) var.value = read_c_text(value, kMaxEnvValueLength);
    env.push_back(std::move(var));
  }
  return env;
}

std::string read_pod_template(const Field& field) {
  field.allow_only({"metadata", "spec"});
  for (const std::string& key : field.keys()) field[key].keys();  // Each must be an object.
  return field.json_text();
}

void read_program(const Field& field, std::string_view job_name, Spec& spec) {
  spec.module = read_shared_uri(field["module"], job_name);
  if (const Field digest = field["moduleSha256"]) spec.module_sha256 = read_digest(digest);
  spec.runtime = read_runtime(field["runtime"], spec.module);
  if (const Field function = field["function"]) {
    spec.function = read_c_text(function, kMaxFunctionLength);
    if (spec.function.empty()) function.refuse("must not be empty");
  }
}

void read_ranks(const Field& field, Spec& spec) {
  if (const Field ranks = field["ranks"]) spec.ranks = ranks.integer(1, kMaxRanks);
  if (const Field each = field["ranksPerPod"]) spec.ranks_per_pod = each.integer(1, kMaxRanks);
  if (pod_count(spec) > kMaxPods) {
    field["ranks"].refuse("needs {} pods, and a job has at most {} pods; raise ranksPerPod",
                          pod_count(spec), kMaxPods);
  }
  if (const Field device = field["device"]) {
    spec.device = device.one_of({"cpu", "cuda"}) == "cuda" ? DeviceKind::Cuda : DeviceKind::Cpu;
  }
}

void read_lifetime(const Field& field, Spec& spec) {
  if (const Field seconds = field["startDeadlineSeconds"]) {
    spec.start_deadline_seconds = seconds.integer(1, kMaxSeconds);
  }
  if (const Field seconds = field["activeDeadlineSeconds"]) {
    spec.active_deadline_seconds = seconds.integer(1, kMaxSeconds);
  }
  if (const Field seconds = field["ttlSecondsAfterFinished"]) {
    spec.ttl_seconds_after_finished = seconds.integer(0, kMaxSeconds);
  }
  if (const Field suspend = field["suspend"]) spec.suspend = suspend.boolean();
}

}  // namespace

Spec read_spec(const Field& field, std::string_view job_name) {
  if (!field) field.refuse("is required");
  field.allow_only({"module", "moduleSha256", "runtime", "function", "ranks", "ranksPerPod",
                    "device", "inputs", "outputs", "report", "env", "startDeadlineSeconds",
                    "activeDeadlineSeconds", "ttlSecondsAfterFinished", "suspend", "podTemplate"});
  Spec spec;
  read_program(field, job_name, spec);
  read_ranks(field, spec);
  spec.inputs = read_shard_uris(field["inputs"], job_name, spec.ranks);
  spec.outputs = read_shard_uris(field["outputs"], job_name, spec.ranks);
  if (const Field report = field["report"]) spec.report = read_shared_uri(report, job_name);
  spec.env = read_env(field["env"]);
  read_lifetime(field, spec);
  if (const Field pod = field["podTemplate"]) spec.pod_template = read_pod_template(pod);
  return spec;
}

}  // namespace rankrun
