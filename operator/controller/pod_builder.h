#pragma once

#include <chrono>
#include <set>
#include <string>
#include <string_view>

#include "common/api/job.h"
#include "common/api/json.h"
#include "operator/controller/images.h"
#include "operator/controller/kueue.h"

namespace rankrun::controller {

// What this installation puts into every job's pods.
struct PodSettings {
  Images images;
  std::string image_pull_policy;
  std::string gpu_runtime_class;  // Empty for the default one.
  std::string operator_address;   // "host:port"
  std::string default_template;   // JSON text, or empty.
  int metrics_port = 0;           // 0 for none.
  std::chrono::seconds placement_timeout{0};
  bool has_network_policy = false;
  std::string metrics_from = "[]";  // NetworkPolicy peers, as JSON text.
  bool is_user_assigned = false;    // The cluster picks each namespace's user, and takes no other.
};

// Which of a job's pods.
struct PodPlace {
  int generation = 0;
  int index = 0;
  std::string group;  // Empty without Kueue, a gang scheduler or a topology.
  kueue::Labels kueue_labels;
  std::set<std::string> bad_nodes;
  std::set<std::string> avoided_nodes;
};

// The pod that rankrun generates, then the default template, then the job's, and last what no
// template may change: the pod's name, owner, labels and identity, and where it may run. If the
// templates name another image, an init container copies the worker into the pod. Throws
// InvalidSpec for a template that cannot be merged; the API server judges the rest.
Json build_pod(const Job& job, const PodPlace& place, const PodSettings& settings);

// Makes that pod another of the job's, in a tenth of the time. Only the last pod, which may have
// fewer ranks, differs by more.
void renumber_pod(Json& pod, const Job& job, int generation, int index);

// The PodGroup of a job that names a gang scheduler.
Json build_pod_group(const Job& job, const std::string& group, const PodSettings& settings);

// Admits only the job's own pods to its pods' ports, and `metrics_from` to that for metrics.
Json build_network_policy(const Job& job, const PodSettings& settings);

// The Secret that brings the job and its token to all of its pods.
Json build_secret(const Job& job, std::string_view installation_key);

// The pod template in a file of the form {"podTemplate": {...}}, as JSON text. Errors name the
// file.
std::string read_job_defaults(const std::string& path);

// Lays a pod template over a pod. Mappings merge by key, and null removes a key. Containers, env
// and volumes merge by name, and mounts by path; any other list replaces. Throws InvalidSpec,
// naming the field, where the template has no mapping or list and the pod does.
void merge_template(Json& pod, const Json& overlay);

}  // namespace rankrun::controller
