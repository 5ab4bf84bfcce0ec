#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "common/api/limits.h"
#include "common/api/reader.h"
#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/base/text.h"

namespace rankrun::inline api {
namespace {

std::string read_uri(const Field& field, const UriScope& scope) {
  std::string uri = field.text(kMaxUriLength);
  std::string expanded;
  try {
    const UriTemplate parts(uri);
    if (parts.has_item() && !scope.longest_item) {
      throw Error(Reason::InvalidSpec, "uses {{item}}, but the job has no items");
    }
    expanded = parts.expand(scope.job_name, scope.last_rank, scope.longest_item.value_or(""));
    check_uri(expanded, scope.takes_folders);
  } catch (const Error& error) {
    field.refuse("{}", error.what());
  }
  if (expanded.size() > kMaxUriLength) {
    field.refuse("may not be more than {} bytes with its placeholders filled in", kMaxUriLength);
  }
  return uri;
}

std::string read_item_name(const Field& field) {
  std::string name = field.text(kMaxItemNameLength);
  if (!is_plain_path(name)) {
    field.refuse("must be a name within its folder: no part between slashes may be empty, . or ..");
  }
  if (visible(name) != name || name.find_first_of("\n\t\\") != std::string::npos) {
    field.refuse("must not hold a control character or a backslash");
  }
  return name;
}

double read_tolerance(const Field& field) {
  if (field.number() < 0) field.refuse("must be at least 0");
  return field.number();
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

// The one of its two fields that an object has.
Field either(const Field& field, const char* one, const char* other) {
  field.allow_only({one, other});
  if (!field[one] == !field[other]) field.refuse("must have exactly one of {} and {}", one, other);
  return field[field[one] ? one : other];
}

GpuRequest read_gpu(const Field& field, DeviceKind device) {
  const Field name = either(field, "resource", "claimTemplate");
  if (device != DeviceKind::Cuda) field.refuse("needs device: cuda");
  if (field["claimTemplate"]) return {.claim_template = read_object_name(name)};
  if (!name.text().contains('/')) name.refuse("needs a prefix, as in nvidia.com/mig-1g.10gb");
  return {.resource = read_qualified_name(name)};
}

Scheduling read_scheduling(const Field& field) {
  field.allow_only({"scheduler", "queue", "placementTimeoutSeconds", "topology"});
  Scheduling scheduling;
  if (const Field scheduler = field["scheduler"]) {
    const std::vector<std::string> names{"volcano", "coscheduling", "native"};  // As GangScheduler.
    const auto name = std::ranges::find(names, scheduler.one_of(names));
    scheduling.scheduler = static_cast<GangScheduler>(name - names.begin());
  }
  if (const Field queue = field["queue"]) {
    scheduling.queue = queue.text(kMaxStatusNameBytes);
    if (scheduling.scheduler != GangScheduler::Volcano) {
      queue.refuse("needs scheduler: volcano; Kueue goes by the label kueue.x-k8s.io/queue-name");
    }
  }
  if (const Field seconds = field["placementTimeoutSeconds"]) {
    scheduling.placement_timeout_seconds = seconds.integer(0, kMaxSeconds);
  }
  if (const Field topology = field["topology"]) {
    scheduling.topology = {.label = read_qualified_name(either(topology, "required", "preferred")),
                           .is_required = static_cast<bool>(topology["required"])};
  }
  return scheduling;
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

std::string read_report(const Field& field, const UriScope& scope) {
  std::string uri = read_shared_uri(field, scope);
  if (has_item(uri)) field.refuse("is one for the whole job, so cannot use {{item}}");
  if (scope.longest_item && split_uri(uri).scheme == Scheme::Http) {
    field.refuse("has the record of finished items beside it, so needs s3:// or a volume");
  }
  return uri;
}

std::string read_glob(const Field& field, std::string_view job_name) {
  std::string glob = read_shared_uri(field, {job_name, 0, ""});
  if (has_item(glob)) field.refuse("names the items, so cannot use {{item}}");
  const auto [folder, pattern] = split_glob(glob);
  if (split_uri(glob).scheme == Scheme::Http) field.refuse("needs s3:// or a volume");
  if (!scheme_name_of(glob).empty() && split_uri(folder).path.empty()) {
    field.refuse("cannot have a wildcard in its bucket's name");
  }
  if (!is_plain_path(pattern)) {
    field.refuse("after a wildcard, no part between slashes may be empty, . or ..");
  }
  return glob;
}

void read_inputs_and_outputs(const Field& field, const UriScope& scope, Spec& spec) {
  const bool takes_folders = !spec.command.empty() || runtime_named(spec.runtime).is_source;
  spec.inputs = read_shard_uris(field["inputs"], scope.with_folders());
  spec.outputs = read_shard_uris(field["outputs"], scope.with_folders(), /*takes_one=*/true);
  if (spec.inputs.empty() && spec.items) spec.inputs = matches_as_inputs(*spec.items);
  for (const char* key : {"inputs", "outputs"}) {
    for (const Field& uri : field[key].items()) {
      if (is_folder(uri.text()) && !takes_folders) {
        uri.refuse("must name a file, not a folder; only Python and a command take folders");
      }
    }
  }
  for (const Field& output : field["outputs"].items()) {
    require_item(output, scope);
    if (is_folder(output.text()) != has_folder_outputs(spec)) {
      output.refuse("the outputs must all be folders, or all be files");
    }
  }
  if (field["expect"] && has_folder_outputs(spec)) {
    field["expect"].refuse("compares files, so cannot be used with a folder output");
  }
}

Checkpointing read_checkpoint(const Field& field, const UriScope& scope) {
  field.allow_only({"uri", "keep", "resume"});
  const Field uri = field["uri"];
  if (!uri) uri.refuse("is required");
  Checkpointing checkpoint{read_shared_uri(uri, scope.with_folders())};
  const Scheme scheme = split_uri(checkpoint.uri).scheme;
  if (scheme != Scheme::S3 && scheme != Scheme::File) uri.refuse("needs s3:// or a volume");
  if (!is_folder(checkpoint.uri)) uri.refuse("must name a folder, and so end in /");
  if (const Field keep = field["keep"]) checkpoint.keep = keep.integer(1, kMaxKeptCheckpoints);
  if (const Field resume = field["resume"]) checkpoint.resume = resume.boolean();
  return checkpoint;
}

void read_recovery(const Field& field, const UriScope& scope, Spec& spec) {
  if (const Field checkpoint = field["checkpoint"]) {
    for (const char* key : {"items", "client", "holds"}) {
      if (field[key]) checkpoint.refuse("cannot be used with {}", key);
    }
    spec.checkpoint = read_checkpoint(checkpoint, scope);
  }
  if (const Field spares = field["spares"]) {
    spec.spares = spares.integer(0, kMaxSpares);
    for (const char* key : {"pool", "holds"}) {
      if (field[key]) spares.refuse("cannot be used with {}", key);
    }
    if (field["scheduling"]["scheduler"]) spares.refuse("cannot be used with a gang scheduler");
  }
}

void read_lifetime(const Field& field, Spec& spec) {
  if (const Field limit = field["backoffLimit"]) spec.backoff_limit = limit.integer(0, INT32_MAX);
  if (const Field seconds = field["startDeadlineSeconds"]) {
    spec.start_deadline_seconds = seconds.integer(1, kMaxSeconds);
  }
  if (const Field seconds = field["activeDeadlineSeconds"]) {
    spec.active_deadline_seconds = seconds.integer(1, kMaxSeconds);
  }
  if (const Field seconds = field["ttlSecondsAfterFinished"]) {
    spec.ttl_seconds_after_finished = seconds.integer(0, kMaxSeconds);
  }
  if (const Field seconds = field["stallTimeoutSeconds"]) {
    spec.stall_timeout_seconds = seconds.integer(1, kMaxSeconds);
  }
  if (const Field suspend = field["suspend"]) spec.suspend = suspend.boolean();
}

}  // namespace

std::string read_c_text(const Field& field, size_t max_length) {
  std::string text = field.text(max_length);
  if (text.contains('\0')) field.refuse("must not hold a NUL character");
  return text;
}

std::vector<std::string> read_shard_uris(const Field& field, const UriScope& scope,
                                         bool takes_one) {
  std::vector<std::string> uris;
  if (!field) return uris;
  for (const Field& item : field.items(kMaxUrisPerList)) uris.push_back(read_uri(item, scope));
  const int ranks = scope.last_rank + 1;
  const bool serves_all =
      uris.size() == 1 && (takes_one || is_folder(uris[0]) || UriTemplate(uris[0]).has_rank());
  if (std::ssize(uris) != ranks && !serves_all) {
    field.refuse("has {} for {}{}; give one URI for each rank, or one URI with {{rank}}",
                 counted(std::ssize(uris), "URI"), counted(ranks, "rank"),
                 scope.longest_item ? " in each group" : "");
  }
  return uris;
}

std::string read_shared_uri(const Field& field, const UriScope& scope) {
  std::string uri = read_uri(field, scope);
  if (UriTemplate(uri).has_rank()) field.refuse("is one for the whole job, so cannot use {{rank}}");
  return uri;
}

void require_item(const Field& field, const UriScope& scope) {
  if (scope.longest_item && !UriTemplate(field.text()).has_item()) {
    field.refuse("must hold {{item}}, or the items would write to the same place");
  }
}

Items read_items(const Field& field, int ranks, std::string_view job_name) {
  field.allow_only(
      {"count", "names", "glob", "ranksEach", "timeoutSeconds", "maxFailed", "resume"});
  const auto is_given = [&](const char* key) { return static_cast<bool>(field[key]); };
  if (std::ranges::count_if(std::array{"count", "names", "glob"}, is_given) != 1) {
    field.refuse("must have exactly one of count, names and glob");
  }
  Items items;
  std::set<std::string> seen;
  for (const Field& entry : field["names"].items(kMaxItemNames)) {
    const std::string& name = items.names.emplace_back(read_item_name(entry));
    if (!seen.insert(name).second) entry.refuse("duplicate name {}", in_quotes(name));
  }
  items.count = field["count"] ? field["count"].integer(1, kMaxItems) : std::ssize(items.names);
  if (const Field glob = field["glob"]) {
    items.glob = read_glob(glob, job_name);
  } else if (items.count == 0) {
    field["names"].refuse("must name at least one item");
  }
  if (const Field resume = field["resume"]) items.resume = resume.boolean();
  if (const Field each = field["ranksEach"]) {
    items.ranks_each = each.integer(1, kMaxRanks);
    if (ranks % items.ranks_each != 0) each.refuse("must divide the job's ranks, {}", ranks);
  }
  if (const Field seconds = field["timeoutSeconds"]) {
    items.timeout_seconds = seconds.integer(1, kMaxSeconds);
  }
  if (const Field most = field["maxFailed"]) items.max_failed = most.integer(0, kMaxItems);
  return items;
}

Expect read_expect(const Field& field, const UriScope& scope) {
  field.allow_only({"outputs", "rtol", "atol"});
  if (!field["outputs"]) field["outputs"].refuse("is required");
  Expect expect{.outputs = read_shard_uris(field["outputs"], scope)};
  if (field["rtol"]) expect.rtol = read_tolerance(field["rtol"]);
  if (field["atol"]) expect.atol = read_tolerance(field["atol"]);
  return expect;
}

void encode_items(const Spec& spec, Json& json) {
  if (const auto& items = spec.items) {
    Json& entry =
        json["items"] = {{"ranksEach", items->ranks_each}, {"maxFailed", items->max_failed}};
    if (!items->glob.empty()) {
      entry["glob"] = items->glob;
    } else if (items->names.empty()) {
      entry["count"] = items->count;
    } else {
      entry["names"] = items->names;
    }
    if (items->resume) entry["resume"] = true;
    if (items->timeout_seconds) entry["timeoutSeconds"] = *items->timeout_seconds;
  }
  if (const auto& expect = spec.expect) {
    json["expect"] = {{"outputs", expect->outputs}, {"rtol", expect->rtol}, {"atol", expect->atol}};
  }
}

Spec read_spec(const Field& field, std::string_view job_name) {
  if (!field) field.refuse("is required");
  field.allow_only({"module",
                    "moduleSha256",
                    "runtime",
                    "function",
                    "command",
                    "client",
                    "pool",
                    "holds",
                    "files",
                    "requirements",
                    "iree",
                    "benchmark",
                    "ranks",
                    "ranksPerPod",
                    "device",
                    "gpu",
                    "inputs",
                    "outputs",
                    "mesh",
                    "arguments",
                    "results",
                    "opaqueDtype",
                    "expect",
                    "items",
                    "report",
                    "checkpoint",
                    "spares",
                    "env",
                    "backoffLimit",
                    "startDeadlineSeconds",
                    "activeDeadlineSeconds",
                    "ttlSecondsAfterFinished",
                    "stallTimeoutSeconds",
                    "suspend",
                    "scheduling",
                    "podTemplate"});
  Spec spec;
  read_ranks(field, spec);
  if (const Field items = field["items"]) spec.items = read_items(items, spec.ranks, job_name);
  const UriScope scope{job_name, group_size(spec) - 1, spec.items.transform(longest_name)};
  read_program(field, scope, spec);
  read_inputs_and_outputs(field, scope, spec);
  read_sharding(field, scope, spec);
  if (const Field dtype = field["opaqueDtype"]) {
    spec.opaque_dtype = dtype.one_of({kOpaqueDTypeNames.begin(), kOpaqueDTypeNames.end()});
  }
  if (const Field expect = field["expect"]) spec.expect = read_expect(expect, scope);
  if (const Field report = field["report"]) spec.report = read_report(report, scope);
  if (spec.items && spec.items->resume && !report_uri({.spec = spec})) {
    field["items"]["resume"].refuse(
        "reads the last job's report, and this job has none; set report");
  }
  read_recovery(field, scope, spec);
  spec.env = read_env(field["env"]);
  read_lifetime(field, spec);
  if (const Field gpu = field["gpu"]) spec.gpu = read_gpu(gpu, spec.device);
  spec.scheduling = read_scheduling(field["scheduling"]);
  if (const Field pod = field["podTemplate"]) spec.pod_template = read_pod_template(pod);
  return spec;
}

}  // namespace rankrun::inline api
