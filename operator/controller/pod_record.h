#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/status.h"

namespace rankrun::controller {

// What keeps a pod's worker from running, from the least to the most telling.
enum class Obstacle { None, Starting, Scheduling, Gated, Queued, Unschedulable, Config, ImagePull };

// Its phase, where that is final.
enum class PodEnd : char { None, Succeeded, Failed };

// What the operator keeps of a pod.
struct PodRecord {
  std::string name;
  std::string uid;
  std::string job_key;  // "namespace/name", if a RankJob owns it and its labels are whole.
  std::string job_uid;
  std::string node;
  std::string address;
  int generation = 0;
  int index = 0;

  bool deleting = false;
  bool is_ready = false;
  bool finished = false;     // None of its containers runs, or ever will.
  bool is_overdue = false;   // The operator has told its kubelet to stop it.
  bool is_foreign = false;   // Another release made it, whose workers speak another protocol.
  bool node_lost = false;    // Kubernetes has stopped hearing from its node.
  bool exited_well = false;  // The worker exited with 0.
  PodEnd end = PodEnd::None;
  uint64_t image = 0;  // A digest of the image that the worker runs, once it does.
  Time grace_end;      // If it is being deleted.

  std::string group;     // Of Kueue or a gang scheduler.
  bool held = false;     // It is in a group, and has Kueue's finalizer.
  bool is_last = false;  // It tells Kueue that no pod of its group will be replaced.

  Obstacle obstacle = Obstacle::None;
  std::string obstacle_message;

  // Why the pod or its worker ended badly, if it did and Kubernetes or the worker said why.
  std::shared_ptr<const Failure> failure;
  std::vector<int> oom_items;  // Those that it ran when its worker was killed whole for memory.
};

using PodPointer = std::shared_ptr<const PodRecord>;
using Pods = std::vector<PodPointer>;

// Most of a pod's text, and nothing that read_pod() looks at.
inline constexpr auto kUnreadLists = std::to_array<std::string_view>(
    {"managedFields", "containers", "initContainers", "volumes", "volumeMounts", "tolerations"});

// Only the worker container decides how a pod ended: other containers may come and go.
PodRecord read_pod(const Json& object);

}  // namespace rankrun::controller
