#include "operator/controller/pod_record.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include <nlohmann/json.hpp>

#include "common/api/worker.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "operator/controller/kueue.h"
#include "operator/controller/names.h"

namespace rankrun::controller {
namespace {

using kube::field;
using kube::integer;
using kube::text;

constexpr size_t kMaxObstacleBytes = 512;

// The item of a list whose `key` is `value`, or null.
const Json& item_with(const Json& list, std::string_view key, std::string_view value) {
  static const Json kNull;
  for (const Json& item : list) {
    if (text(item, {key}) == value) return item;
  }
  return kNull;
}

// "Reason: message", with whichever parts there are.
std::string explanation(const Json& state) {
  const std::string reason = text(state, {"reason"});
  const std::string message = text(state, {"message"});
  return reason + (reason.empty() || message.empty() ? "" : ": ") + message;
}

bool read_number(const Json& pod, const char* label, int& number) {
  const std::string digits = text(pod, {"metadata", "labels", label});
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, number) == std::from_chars_result{end, {}} &&
         number >= 0;
}

void read_owner(const Json& pod, PodRecord& record) {
  const Json& owner = item_with(field(pod, {"metadata", "ownerReferences"}), "kind", kKind);
  if (owner.is_null() || field(pod, {"metadata", "labels", kJobLabel}).is_null() ||
      !read_number(pod, kPodIndexLabel, record.index) ||
      !read_number(pod, kPodGenerationLabel, record.generation)) {
    return;
  }
  record.job_key = kube::key_of(text(pod, {"metadata", "namespace"}), text(owner, {"name"}));
  record.job_uid = text(owner, {"uid"});
}

void read_group(const Json& pod, PodRecord& record) {
  const Json& finalizers = field(pod, {"metadata", "finalizers"});
  record.group = text(pod, {"metadata", "labels", kPodGroupLabel});
  record.held = !record.group.empty() && std::find(finalizers.begin(), finalizers.end(),
                                                   kueue::kFinalizer) != finalizers.end();
  record.is_last = text(pod, {"metadata", "annotations", kueue::kRetriableAnnotation}) == "false";
}

PodEnd end_of(const Json& pod) {
  const std::string phase = text(pod, {"status", "phase"});
  if (phase == "Succeeded") return PodEnd::Succeeded;
  return phase == "Failed" ? PodEnd::Failed : PodEnd::None;
}

Obstacle obstacle_named(std::string_view reason) {
  if (reason.contains("Image") || reason == "RegistryUnavailable" ||
      reason == "SignatureValidationFailed") {
    return Obstacle::ImagePull;
  }
  return reason.starts_with("CreateContainer") ? Obstacle::Config : Obstacle::Starting;
}

std::pair<Obstacle, std::string> obstacle_of(const Json& pod, const Json& worker) {
  if (text(pod, {"spec", "nodeName"}).empty()) {
    const std::string group = text(pod, {"metadata", "labels", kPodGroupLabel});
    if (!group.empty() &&
        !item_with(field(pod, {"spec", "schedulingGates"}), "name", kueue::kGate).is_null()) {
      return {Obstacle::Queued,
              fmt::format("Kueue has not admitted the pods; its Workload {} says why.", group)};
    }
    const Json& scheduled = item_with(field(pod, {"status", "conditions"}), "type", "PodScheduled");
    const std::string reason = text(scheduled, {"reason"});
    if (reason == "Unschedulable") return {Obstacle::Unschedulable, text(scheduled, {"message"})};
    return {reason == "SchedulingGated" ? Obstacle::Gated : Obstacle::Scheduling, ""};
  }
  if (worker.contains("running") || worker.contains("terminated")) return {Obstacle::None, ""};
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : field(pod, {"status", list})) {
      const Json& waiting = field(container, {"state", "waiting"});
      const Obstacle obstacle = obstacle_named(text(waiting, {"reason"}));
      if (obstacle != Obstacle::Starting) return {obstacle, explanation(waiting)};
    }
  }
  return {Obstacle::Starting, ""};
}

// The Failure that the worker left as its termination message.
std::optional<Failure> last_words(const Json& terminated) {
  try {
    const Json words = Json::parse(text(terminated, {"message"}));
    if (text(words, {"reason"}).empty()) return std::nullopt;
    return words.get<Failure>();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

// A supervisor keeps them in its termination message, since it may get no chance to write one.
std::vector<int> running_items(const Json& worker) try {
  return Json::parse(text(worker, {"terminated", "message"})).at(kRunningItemsKey);
} catch (const Json::exception&) {
  return {};
}

Failure container_failure(std::string_view name, const Json& terminated, const PodRecord& pod) {
  Failure failure{.pod = pod.name,
                  .node = pod.node,
                  .exit_code = static_cast<int>(integer(terminated, {"exitCode"}))};
  if (text(terminated, {"reason"}) == "OOMKilled") {
    failure.reason = Reason::OutOfMemory;
    failure.message = fmt::format("container {} ran out of memory: raise its limit", name);
  } else {
    failure.reason = Reason::PodLost;
    failure.message = fmt::format("container {} exited with code {} ({})", name, *failure.exit_code,
                                  explanation(terminated));
  }
  return failure;
}

std::optional<Failure> failure_of(const Json& pod, const Json& worker, const PodRecord& record) {
  const auto lost = [&](const std::string& why) {
    return Failure{Reason::PodLost, "the pod was stopped: " + why, {}, record.name, record.node};
  };
  const Json& status = field(pod, {"status"});
  const bool failed = text(status, {"phase"}) == "Failed";
  const Json& terminated = field(worker, {"terminated"});
  const bool worker_failed = integer(terminated, {"exitCode"}) != 0;

  // What was done to the pod explains how its worker ended, so it comes first.
  // The kubelet evicts the pods that exhaust its node, and they would do so again on any other.
  if (failed && text(status, {"reason"}) == "Evicted") {
    Failure failure = lost(explanation(status));
    if (failure.message.contains("low on resource: memory")) failure.reason = Reason::OutOfMemory;
    return failure;
  }
  for (const char* type : {"DisruptionTarget", "TerminationTarget"}) {  // The second is Kueue's.
    const Json& disruption = item_with(field(status, {"conditions"}), "type", type);
    if (text(disruption, {"status"}) == "True" && (record.deleting || failed || worker_failed)) {
      Failure failure = lost(explanation(disruption));
      // Kueue never admits such a Workload again.
      const bool is_overdue = failure.message.contains("maximum execution time");
      failure.reason = is_overdue ? Reason::DeadlineExceeded : Reason::Disruption;
      return failure;
    }
  }
  if (record.deleting) return std::nullopt;
  if (failed && status.contains("reason")) return lost(explanation(status));

  if (worker_failed) {
    // When the kernel ends only a rank, the container may still be marked as OOMKilled.
    Failure failure = container_failure(kWorkerContainer, terminated, record);
    const std::optional<Failure> words = last_words(terminated);
    if (!words || failure.reason != Reason::OutOfMemory) return words.value_or(failure);
    failure.rank = words->pod == record.name ? words->rank : std::nullopt;
    return failure;
  }
  if (!failed || record.exited_well) return std::nullopt;
  for (const Json& container : field(status, {"initContainerStatuses"})) {
    const Json& ended = field(container, {"state", "terminated"});
    if (integer(ended, {"exitCode"}) != 0) {
      return container_failure(text(container, {"name"}), ended, record);
    }
  }
  return lost("it failed before its worker ran");
}

// The node controller takes back Ready alone; the kubelet would give a reason.
bool is_on_lost_node(const Json& pod) {
  const Json& conditions = field(pod, {"status", "conditions"});
  const Json& ready = item_with(conditions, "type", "Ready");
  return text(ready, {"status"}) == "False" && text(ready, {"reason"}).empty() &&
         text(item_with(conditions, "type", "ContainersReady"), {"status"}) == "True";
}

bool is_finished(const Json& pod) {
  const Json& containers = field(pod, {"status", "containerStatuses"});
  const auto ended = [](const Json& one) { return !field(one, {"state", "terminated"}).is_null(); };
  return end_of(pod) != PodEnd::None ||
         (!containers.empty() && std::all_of(containers.begin(), containers.end(), ended));
}

}  // namespace

PodRecord read_pod(const Json& object) {
  const Json& containers = field(object, {"status", "containerStatuses"});
  const Json& worker = field(item_with(containers, "name", kWorkerContainer), {"state"});
  PodRecord record{
      .name = text(object, {"metadata", "name"}),
      .uid = text(object, {"metadata", "uid"}),
      .node = text(object, {"spec", "nodeName"}),
      .address = text(object, {"status", "podIP"}),
      .deleting = !field(object, {"metadata", "deletionTimestamp"}).is_null(),
      .is_ready = text(item_with(field(object, {"status", "conditions"}), "type", "Ready"),
                       {"status"}) == "True",
      .finished = is_finished(object),
      .is_overdue = integer(object, {"spec", "activeDeadlineSeconds"}) == 1,
      .is_foreign = text(object, {"metadata", "annotations", kProtocolAnnotation}) !=
                    std::to_string(kProtocol),
      .node_lost = is_on_lost_node(object),
      .exited_well = integer(worker, {"terminated", "exitCode"}, -1) == 0,
      .end = end_of(object),
      .grace_end = parse_time(text(object, {"metadata", "deletionTimestamp"})).value_or(Time())};
  const std::string image = text(item_with(containers, "name", kWorkerContainer), {"imageID"});
  if (!image.empty()) record.image = std::stoull(sha256(image).substr(0, 16), nullptr, 16);
  read_owner(object, record);
  read_group(object, record);
  const auto [obstacle, message] = obstacle_of(object, worker);
  record.obstacle = obstacle;
  if (!message.empty()) record.obstacle_message = printable(message, kMaxObstacleBytes);
  if (auto failure = failure_of(object, worker, record)) {
    if (failure->reason == Reason::OutOfMemory) record.oom_items = running_items(worker);
    record.failure = std::make_shared<Failure>(std::move(*failure));
  }
  return record;
}

}  // namespace rankrun::controller
