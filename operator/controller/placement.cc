#include "operator/controller/placement.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "common/base/error.h"
#include "operator/controller/names.h"

namespace rankrun::controller {
namespace {

constexpr const char* kGpuClaim = "rankrun-gpu";
constexpr const char* kRequiredTerms = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr const char* kPreferredTerms = "preferredDuringSchedulingIgnoredDuringExecution";
constexpr int kTopWeight = 100;

constexpr const char* kKueueRequired = "kueue.x-k8s.io/podset-required-topology";
constexpr const char* kKueuePreferred = "kueue.x-k8s.io/podset-preferred-topology";
constexpr const char* kKueueUnconstrained = "kueue.x-k8s.io/podset-unconstrained-topology";

// Makes the list if it is missing. A template may have put anything on the way to it.
Json& list_at(Json& root, std::initializer_list<const char*> keys,
              std::string path = "podTemplate.spec") {
  Json* value = &root;
  for (const char* key : keys) {
    if (!value->is_null() && !value->is_object()) {
      throw Error(Reason::InvalidSpec, "{} must be a mapping", path);
    }
    value = &(*value)[key];
    path.append(".").append(key);
  }
  if (value->is_null()) *value = Json::array();
  if (!value->is_array()) throw Error(Reason::InvalidSpec, "{} must be a list", path);
  return *value;
}

void claim_gpus(Json& spec, const std::string& claim_template) {
  list_at(spec, {"resourceClaims"})
      .push_back({{"name", kGpuClaim}, {"resourceClaimTemplateName", claim_template}});
  list_at(spec["containers"][0], {"resources", "claims"}, "podTemplate.spec.containers[worker]")
      .push_back({{"name", kGpuClaim}});
}

// Unless a template has its own toleration for that taint.
void tolerate(Json& spec, const std::string& taint) {
  Json& tolerations = list_at(spec, {"tolerations"});
  const auto is_for_it = [&](const Json& each) { return kube::text(each, {"key"}) == taint; };
  if (std::none_of(tolerations.begin(), tolerations.end(), is_for_it)) {
    tolerations.push_back({{"key", taint}, {"operator", "Exists"}});
  }
}

// Kubernetes takes one name in each.
void add_exclusions(Json& term, const std::set<std::string>& nodes) {
  for (const std::string& node : nodes) {
    term["matchFields"].push_back(
        {{"key", "metadata.name"}, {"operator", "NotIn"}, {"values", Json::array({node})}});
  }
}

void prefer_nodes(Json& spec, const Json& term) {
  list_at(spec, {"affinity", "nodeAffinity", kPreferredTerms})
      .push_back({{"weight", kTopWeight}, {"preference", term}});
}

void prefer_others(Json& spec, const std::set<std::string>& nodes) {
  if (nodes.empty()) return;
  Json term;
  add_exclusions(term, nodes);
  prefer_nodes(spec, term);
}

// A node needs to match only one term, so each gets the rule. An empty one matches no node.
void keep_off(Json& spec, const std::set<std::string>& nodes) {
  if (nodes.empty()) return;
  Json& terms = list_at(spec, {"affinity", "nodeAffinity", kRequiredTerms, "nodeSelectorTerms"});
  if (terms.empty()) terms = Json::array({{{"matchFields", Json::array()}}});
  for (Json& term : terms) {
    if (!term.empty()) add_exclusions(term, nodes);
  }
}

// Kueue's webhook takes only one of its three annotations.
void ask_kueue_for_domain(Json& pod, const Topology& topology) {
  Json& annotations = pod["metadata"]["annotations"];
  const std::string_view wanted = topology.is_required ? kKueueRequired : kKueuePreferred;
  for (const char* key : {kKueueRequired, kKueuePreferred, kKueueUnconstrained}) {
    if (annotations.contains(key) && (key != wanted || annotations[key] != topology.label)) {
      throw Error(Reason::InvalidSpec,
                  "spec.scheduling.topology: differs from the annotation {} of the podTemplate or "
                  "the job defaults, and Kueue takes only one; remove either",
                  key);
    }
  }
  annotations[wanted] = topology.label;
}

bool selects(const Json& selector, const Json& labels) {
  for (const auto& [key, value] : kube::field(selector, {"matchLabels"}).items()) {
    if (kube::field(labels, {key}) != value) return false;
  }
  for (const Json& rule : kube::field(selector, {"matchExpressions"})) {
    const std::string test = kube::text(rule, {"operator"});
    const Json& value = kube::field(labels, {kube::text(rule, {"key"})});
    const Json& values = kube::field(rule, {"values"});
    const bool is_found = test.ends_with("In")
                              ? std::find(values.begin(), values.end(), value) != values.end()
                              : !value.is_null();
    if (is_found == test.contains("Not")) return false;
  }
  return selector.is_object();
}

// The scheduler lets the first pod of such a group go to any node with the label, but only if that
// pod matches all of its own required terms. And it counts only the pods that match all of them.
void require_peers(Json& pod, const Json& term) {
  Json& terms = list_at(pod["spec"], {"affinity", "podAffinity", kRequiredTerms});
  for (const Json& other : terms) {
    if (selects(kube::field(other, {"labelSelector"}), pod["metadata"]["labels"])) continue;
    throw Error(Reason::InvalidSpec,
                "spec.scheduling.topology.required: the podTemplate or the job defaults require "
                "a podAffinity to other pods, and no scheduler could meet both; make either one "
                "preferred");
  }
  terms.push_back(term);
}

void join_peers(Json& pod, const Topology& topology, const std::string& group) {
  pod["metadata"]["labels"][kTopologyGroupLabel] = group;
  const Json term = {{"topologyKey", topology.label},
                     {"labelSelector", {{"matchLabels", {{kTopologyGroupLabel, group}}}}}};
  if (topology.is_required) return require_peers(pod, term);
  list_at(pod["spec"], {"affinity", "podAffinity", kPreferredTerms})
      .push_back({{"weight", kTopWeight}, {"podAffinityTerm", term}});
  // A first pod on a node without the label would draw no other.
  const Json has_label = {{"key", topology.label}, {"operator", "Exists"}};
  prefer_nodes(pod["spec"], {{"matchExpressions", Json::array({has_label})}});
}

}  // namespace

bool kueue_keeps_topology(const Spec& spec, bool is_queued) {
  return spec.scheduling.topology && is_queued && spec.gpu.claim_template.empty();
}

void request_gpus(Json& pod, const Spec& spec, const PodPlace& place) {
  if (spec.device != DeviceKind::Cuda || !spec.gpu.claim_template.empty()) return;
  // A spare may take any place. Kueue would find a smaller last pod a domain of its own.
  const bool is_full_size =
      place.index >= pod_count(spec) || kueue_keeps_topology(spec, !place.kueue_labels.empty());
  const std::string resource = spec.gpu.resource.empty() ? kGpuResource : spec.gpu.resource;
  pod["spec"]["containers"][0]["resources"]["limits"][resource] =
      ranks_of_pod(spec, is_full_size ? 0 : place.index).count;
}

void place_pod(Json& pod, const Spec& spec, const PodPlace& place) {
  if (spec.device == DeviceKind::Cuda) tolerate(pod["spec"], kGpuResource);
  if (!spec.gpu.resource.empty()) tolerate(pod["spec"], spec.gpu.resource);
  if (!spec.gpu.claim_template.empty()) claim_gpus(pod["spec"], spec.gpu.claim_template);
  keep_off(pod["spec"], place.bad_nodes);
  prefer_others(pod["spec"], place.avoided_nodes);

  pod["metadata"]["labels"].erase(kTopologyGroupLabel);
  const std::optional<Topology>& topology = spec.scheduling.topology;
  if (!topology || place.group.empty()) return;
  if (kueue_keeps_topology(spec, !place.kueue_labels.empty())) {
    ask_kueue_for_domain(pod, *topology);
  } else {
    join_peers(pod, *topology, place.group);
  }
}

}  // namespace rankrun::controller
