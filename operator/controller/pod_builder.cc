#include "operator/controller/pod_builder.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>

#include "common/api/limits.h"
#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/api/worker.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/text.h"
#include "operator/controller/gang.h"
#include "operator/controller/names.h"
#include "operator/controller/placement.h"

namespace rankrun::controller {
namespace {

constexpr const char* kJobVolume = "rankrun-job";
constexpr const char* kJobFolder = "/var/run/rankrun";
constexpr const char* kJobKey = "job.json";
constexpr const char* kTokenKey = "token";
constexpr const char* kFailureFile = "/dev/termination-log";

// Service links are off because a Service named rankrun would add RANKRUN_* variables. The log is
// all that tells why a worker could not start, as in an image whose C library is too old.
constexpr std::string_view kPlainPod = R"({
  "metadata": {
    "labels": {"app.kubernetes.io/managed-by": "rankrun", "sidecar.istio.io/inject": "false",
               "kuma.io/sidecar-injection": "disabled"},
    "annotations": {"kubectl.kubernetes.io/default-container": "worker",
                    "linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false",
                    "karpenter.sh/do-not-disrupt": "true",
                    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
  },
  "spec": {
    "automountServiceAccountToken": false,
    "enableServiceLinks": false,
    "nodeSelector": {"kubernetes.io/arch": "amd64"},
    "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532,
                        "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [{
      "name": "worker",
      "command": ["/opt/rankrun/bin/rankrun", "worker"],
      "env": [],
      "terminationMessagePolicy": "FallbackToLogsOnError",
      "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
                          "capabilities": {"drop": ["ALL"]}},
      "volumeMounts": [{"name": "rankrun-work", "mountPath": "/var/lib/rankrun"},
                       {"name": "rankrun-tmp", "mountPath": "/tmp"},
                       {"name": "rankrun-shm", "mountPath": "/dev/shm"}]
    }],
    "volumes": [{"name": "rankrun-work", "emptyDir": {}},
                {"name": "rankrun-tmp", "emptyDir": {}},
                {"name": "rankrun-shm", "emptyDir": {"medium": "Memory"}}]
  }
})";
constexpr const char* kWorkFolder = "/var/lib/rankrun";

// Brings the worker to the user's own image.
constexpr std::string_view kWorkerCopy = R"({
  "spec": {
    "initContainers": [{
      "name": "rankrun",
      "command": ["/opt/rankrun/bin/rankrun", "copy-to", "/mnt/rankrun"],
      "terminationMessagePolicy": "FallbackToLogsOnError",
      "volumeMounts": [{"name": "rankrun-worker", "mountPath": "/mnt/rankrun"}]
    }],
    "containers": [{
      "name": "worker",
      "imagePullPolicy": null,
      "volumeMounts": [{"name": "rankrun-worker", "mountPath": "/opt/rankrun", "readOnly": true}]
    }],
    "volumes": [{"name": "rankrun-worker", "emptyDir": {}}]
  }
})";

// Frameworks keep caches under HOME, and some ask for a name that /etc/passwd may not have.
constexpr std::string_view kOurUser = R"([{"name": "HOME", "value": "/tmp"},
                                          {"name": "USER", "value": "rankrun"}])";
// An image's own user keeps its HOME, where its packages may be.
constexpr std::string_view kTheirUser = R"([{"name": "XDG_CACHE_HOME", "value": "/tmp/.cache"}])";
constexpr int kUserId = 65532;

Json metadata(const Job& job, const std::string& name) {
  const Json owner = {{"apiVersion", kApiVersion}, {"kind", kKind},
                      {"name", job.name},          {"uid", job.uid},
                      {"controller", true},        {"blockOwnerDeletion", true}};
  return {{"name", name},
          {"namespace", job.name_space},
          {"labels", {{kJobLabel, job.name}}},
          {"ownerReferences", Json::array({owner})}};
}

Json identity_variables(const Job& job, int index, const PodSettings& settings) {
  Json variables = Json::array();
  const auto literal = [&](const char* name, const std::string& value) {
    variables.push_back({{"name", name}, {"value", value}});
  };
  const auto from = [&](const char* name, const char* kind, const Json& reference) {
    variables.push_back({{"name", name}, {"valueFrom", {{kind, reference}}}});
  };
  literal(worker_env::kJobFile, fmt::format("{}/{}", kJobFolder, kJobKey));
  literal(worker_env::kOperator, settings.operator_address);
  literal(worker_env::kPodIndex, std::to_string(index));
  literal(worker_env::kWorkFolder, kWorkFolder);
  literal(worker_env::kFailureFile, kFailureFile);
  from(worker_env::kToken, "secretKeyRef", {{"name", name_stem(job)}, {"key", kTokenKey}});
  from(worker_env::kPodName, "fieldRef", {{"fieldPath", "metadata.name"}});
  from(worker_env::kPodUid, "fieldRef", {{"fieldPath", "metadata.uid"}});
  from(worker_env::kPodIp, "fieldRef", {{"fieldPath", "status.podIP"}});
  from(worker_env::kNodeName, "fieldRef", {{"fieldPath", "spec.nodeName"}});
  from(worker_env::kPodCpus, "resourceFieldRef", {{"resource", "limits.cpu"}});
  return variables;
}

// The pod listens once it has its packages. Declared, the ports keep two off one host's network.
void add_pool_ports(Json& worker) {
  worker["ports"].push_back({{"name", "rankrun-pool"}, {"containerPort", kPoolPort}});
  worker["startupProbe"] = {
      {"tcpSocket", {{"port", kPoolPort}}}, {"periodSeconds", 1}, {"failureThreshold", INT32_MAX}};
}

// After the templates, which may have put a volume there that outlives the pod.
void name_cleared_folders(Json& spec) {
  Json& worker = spec["containers"][0];
  std::vector<std::string> folders;
  for (const Json& mount : worker["volumeMounts"]) {
    const std::string path = kube::text(mount, {"mountPath"});
    const auto is_own = [&](const Json& volume) {
      return volume.contains("emptyDir") && volume["name"] == mount["name"];
    };
    if ((path == "/tmp" || path == "/dev/shm") && std::ranges::any_of(spec["volumes"], is_own)) {
      folders.push_back(path);
    }
  }
  worker["env"].push_back(
      {{"name", worker_env::kClearedFolders}, {"value", fmt::to_string(fmt::join(folders, ":"))}});
}

Json generated_pod(const Job& job, int index, const PodSettings& settings) {
  Json pod = Json::parse(kPlainPod);
  for (const char* key : {"runAsUser", "runAsGroup"}) {
    if (settings.is_user_assigned) pod["spec"]["securityContext"].erase(key);
  }
  Json& worker = pod["spec"]["containers"][0];
  worker["image"] = settings.images.for_job(job.spec);
  // They come first, so that a template's variables can refer to them as $(NAME).
  worker["env"] = identity_variables(job, index, settings);
  if (!settings.image_pull_policy.empty()) worker["imagePullPolicy"] = settings.image_pull_policy;
  if (!job.spec.holds.empty()) add_pool_ports(worker);
  if (job.spec.device == DeviceKind::Cuda && !settings.gpu_runtime_class.empty()) {
    pod["spec"]["runtimeClassName"] = settings.gpu_runtime_class;
  }
  return pod;
}

// `wanted` is the container `worker` as the templates leave it.
void add_worker_copy(Json& pod, const Json& wanted, const std::string& plain_image) {
  Json addition = Json::parse(kWorkerCopy);
  Json& copier = addition["spec"]["initContainers"][0];
  copier["image"] = plain_image;
  for (const char* key : {"imagePullPolicy", "securityContext"}) {
    copier[key] = kube::field(pod["spec"]["containers"][0], {key});
  }
  // It runs before the worker, so these cost nothing. They satisfy a quota and keep the QoS class.
  for (const char* kind : {"limits", "requests"}) {
    for (const char* resource : {"cpu", "memory", "ephemeral-storage"}) {
      copier["resources"][kind][resource] = kube::field(wanted, {"resources", kind, resource});
    }
  }
  merge_template(pod, addition);
}

// One that the cluster assigns has no home in the image either.
bool runs_as_our_user(const Json& pod, const Json& worker, const PodSettings& settings) {
  const Json& own = kube::field(worker, {"securityContext", "runAsUser"});
  const Json& user =
      own.is_null() ? kube::field(pod, {"spec", "securityContext", "runAsUser"}) : own;
  return user == kUserId || (user.is_null() && settings.is_user_assigned);
}

Json with_templates(Json pod, const Job& job, const PodSettings& settings) {
  for (const std::string* overlay : {&settings.default_template, &job.spec.pod_template}) {
    if (!overlay->empty()) merge_template(pod, Json::parse(*overlay));
  }
  return pod;
}

void add_metrics_port(Json& worker, int port) {
  worker["ports"].push_back({{"name", kMetricsPortName}, {"containerPort", port}});
  worker["env"].push_back({{"name", worker_env::kMetricsPort}, {"value", std::to_string(port)}});
}

// Adds what depends on the templates, but must lie beneath them.
void fit_to_templates(Json& pod, const Job& job, const PodSettings& settings) {
  const Json trial = with_templates(pod, job, settings);
  const Json& containers = kube::field(trial, {"spec", "containers"});
  const Json wanted = containers.is_array() && !containers.empty() ? containers[0] : Json();
  const bool own_image = kube::text(wanted, {"image"}) != settings.images.for_job(job.spec);
  if (own_image) add_worker_copy(pod, wanted, settings.images.plain(job.spec.device));
  // On the host's network a declared port would keep a second pod off the node.
  if (settings.metrics_port != 0 && kube::field(trial, {"spec", "hostNetwork"}) != true) {
    add_metrics_port(pod["spec"]["containers"][0], settings.metrics_port);
  }

  const bool own_user = own_image && !runs_as_our_user(trial, wanted, settings);
  for (const Json& variable : Json::parse(own_user ? kTheirUser : kOurUser)) {
    pod["spec"]["containers"][0]["env"].push_back(variable);
  }
}

// The template that has the last word.
Json fixed_fields(const Job& job, int generation, int index, const PodSettings& settings) {
  const Json mount = {{"name", kJobVolume}, {"mountPath", kJobFolder}, {"readOnly", true}};
  const Json item = {{"key", kJobKey}, {"path", kJobKey}};
  const Json volume = {
      {"name", kJobVolume},
      {"secret", {{"secretName", name_stem(job)}, {"items", Json::array({item})}}}};
  const Json worker = {{"name", kWorkerContainer},
                       {"env", identity_variables(job, index, settings)},
                       {"volumeMounts", Json::array({mount})},
                       {"terminationMessagePath", kFailureFile},
                       {"restartPolicy", nullptr},
                       {"restartPolicyRules", nullptr}};
  Json pod = {{"apiVersion", "v1"},
              {"kind", "Pod"},
              {"metadata", metadata(job, pod_name(job, generation, index))},
              {"spec",
               {{"restartPolicy", "Never"},
                {"containers", Json::array({worker})},
                {"volumes", Json::array({volume})}}}};
  pod["metadata"]["annotations"][kProtocolAnnotation] = std::to_string(kProtocol);
  pod["metadata"]["labels"][kPodIndexLabel] = std::to_string(index);
  pod["metadata"]["labels"][kPodGenerationLabel] = std::to_string(generation);
  for (const char* owned : {"generateName", "uid", "resourceVersion"}) {
    pod["metadata"][owned] = nullptr;
  }
  return pod;
}

// A checkpoint that goes with its pod would be missed only once it is needed.
void check_checkpoint_volume(const Job& job, const Json& spec) {
  const std::string uri = shared_uri(job, job.spec.checkpoint->uri);
  const UriParts parts = split_uri(uri);
  if (parts.scheme != Scheme::File) return;
  const Json& worker = spec["containers"][0];
  const std::filesystem::path written =
      parts.scheme_name.empty() ? uri : percent_decoded(parts.path);
  const std::string path = (kube::text(worker, {"workingDir"}) / written).lexically_normal();
  for (const Json& mount : kube::field(worker, {"volumeMounts"})) {
    const auto lasts = [&](const Json& volume) {
      return kube::field(volume, {"name"}) == kube::field(mount, {"name"}) &&
             !volume.contains("emptyDir") && !volume.contains("ephemeral");
    };
    const std::string folder = std::filesystem::path(kube::text(mount, {"mountPath"})) / "";
    if (path.starts_with(folder) && std::ranges::any_of(kube::field(spec, {"volumes"}), lasts))
      return;
  }
  throw Error(
      Reason::InvalidSpec,
      "spec.checkpoint.uri: {} is on no volume that outlasts the pods; use s3://, or mount one",
      uri);
}

// For a limit that is not set, Kubernetes would give the whole node's CPUs.
void size_by_request_without_limit(Json& spec) {
  Json& worker = spec["containers"][0];
  const auto has_limit = [](const Json& holder) {
    return !kube::field(holder, {"resources", "limits", "cpu"}).is_null();
  };
  if (has_limit(worker) || has_limit(spec)) return;
  for (Json& variable : worker["env"]) {
    if (variable["name"] != worker_env::kPodCpus) continue;
    variable["valueFrom"]["resourceFieldRef"]["resource"] = "requests.cpu";
  }
}

}  // namespace

Json build_pod(const Job& job, const PodPlace& place, const PodSettings& settings) {
  const auto& scheduler = job.spec.scheduling.scheduler;
  const bool is_queued = !place.kueue_labels.empty();
  Json pod = generated_pod(job, place.index, settings);
  request_gpus(pod, job.spec, place);
  if (scheduler) merge_template(pod, gang_membership(*scheduler, place.group));
  fit_to_templates(pod, job, settings);
  pod = with_templates(std::move(pod), job, settings);
  merge_template(pod, fixed_fields(job, place.generation, place.index, settings));
  size_by_request_without_limit(pod["spec"]);
  if (job.spec.checkpoint) check_checkpoint_volume(job, pod["spec"]);
  if (!job.spec.holds.empty()) name_cleared_folders(pod["spec"]);
  if (is_queued) {
    merge_template(
        pod, kueue::membership(place.kueue_labels, place.group, pod_count(job.spec), place.index));
  }
  pod["metadata"]["labels"].erase(kPodGroupLabel);
  if (scheduler || is_queued) pod["metadata"]["labels"][kPodGroupLabel] = place.group;
  place_pod(pod, job.spec, place);
  return pod;
}

void renumber_pod(Json& pod, const Job& job, int generation, int index) {
  pod["metadata"]["name"] = pod_name(job, generation, index);
  Json& labels = pod["metadata"]["labels"];
  labels[kPodGenerationLabel] = std::to_string(generation);
  labels[kPodIndexLabel] = std::to_string(index);
  if (labels.contains(kueue::kIndexLabel)) labels[kueue::kIndexLabel] = std::to_string(index);
  for (Json& variable : pod["spec"]["containers"][0]["env"]) {
    if (variable["name"] == worker_env::kPodIndex) variable["value"] = std::to_string(index);
  }
}

Json build_pod_group(const Job& job, const std::string& group, const PodSettings& settings) {
  Json object = gang_group(job.spec, build_pod(job, {}, settings),
                           build_pod(job, {.index = pod_count(job.spec) - 1}, settings));
  object["metadata"] = metadata(job, group);
  object["metadata"]["labels"][kPodGroupLabel] = group;
  return object;
}

Json build_network_policy(const Job& job, const PodSettings& settings) {
  const Json own_pods = {{"matchLabels", {{kJobLabel, job.name}}}};
  Json ingress = Json::array({{{"from", Json::array({{{"podSelector", own_pods}}})}}});
  if (settings.metrics_port != 0) {
    ingress.push_back({{"ports", Json::array({{{"port", settings.metrics_port}}})},
                       {"from", Json::parse(settings.metrics_from)}});
  }
  if (!job.spec.holds.empty() || job.spec.spares > 0) {  // A knock says nothing, so anyone may.
    ingress.push_back({{"ports", Json::array({{{"port", kPoolPort}, {"protocol", "UDP"}}})}});
  }
  return {{"apiVersion", "networking.k8s.io/v1"},
          {"kind", "NetworkPolicy"},
          {"metadata", metadata(job, name_stem(job))},
          {"spec",
           {{"podSelector", own_pods},
            {"policyTypes", Json::array({"Ingress"})},
            {"ingress", ingress}}}};
}

Json build_secret(const Job& job, std::string_view installation_key) {
  return {{"apiVersion", "v1"},
          {"kind", "Secret"},
          {"metadata", metadata(job, name_stem(job))},
          {"immutable", true},
          {"stringData",
           {{kJobKey, encode_worker_job(job)}, {kTokenKey, job_token(installation_key, job.uid)}}}};
}

std::string read_job_defaults(const std::string& path) {
  const std::string text = read_file(path, kMaxManifestBytes);
  try {
    const Json defaults = Json::parse(text);
    if (!defaults.is_object() || defaults.size() != defaults.count("podTemplate")) {
      throw Error(Reason::InvalidSpec, "expected an object whose only field is podTemplate");
    }
    const Json& overlay = kube::field(defaults, {"podTemplate"});
    if (overlay.is_null()) return "";
    Json trial = Json::parse(kPlainPod);
    merge_template(trial, overlay);
    return overlay.dump();
  } catch (...) {
    throw current_error().within(path);
  }
}

}  // namespace rankrun::controller
