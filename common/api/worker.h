#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/api/json.h"

namespace rankrun::inline api {

// Raised with any change to the messages between pods, or with the operator, that an older worker
// would misread. The operator replaces the pods of any other protocol.
inline constexpr int kProtocol = 5;

// Every secret derives from the installation key, so the operator stores none for a job.

// Shared by all of a job's pods. It is the key of their TLS with the operator.
std::string job_token(std::string_view installation_key, std::string_view job_uid);

// Known to the operator and to one attempt's coordinator.
std::string attempt_key(std::string_view installation_key, std::string_view job_uid, int attempt);

// The key of a pod's TLS with the coordinator. The operator gives it only to the pod that holds
// this index in the attempt, and a pod is replaced only between attempts.
std::string pod_ticket(std::string_view attempt_key, int pod_index);

// Where a supervisor serves {"ranks": [RankView, ...]}. A worker that ends leaves the same key in
// its termination message.
inline constexpr const char* kRanksPath = "/ranks";

// A pool's pod listens on the first for the kubelet's probe and, by UDP, for the operator's knock.
// A spare listens there for the knock. On the second, on loopback alone, a pod listens for clients.
inline constexpr int kPoolPort = 19742;
inline constexpr int kClientPort = 19743;

// In its log, a guest's lines lie between two that have these words and the guest's UID.
inline constexpr std::string_view kGuestBegins = "serving the job";
inline constexpr std::string_view kGuestEnds = "done with the job";

// While a job with items runs, the termination message has this key: the indices of those that the
// pod is computing.
inline constexpr const char* kRunningItemsKey = "items";

// What a supervisor knows of one of its ranks.
struct RankView {
  int rank = 0;        // Among all of the job's.
  std::string device;  // Empty until it is bound.
  std::string stage;   // The last, if the rank does not run.
  double seconds = 0;  // In that stage, if it runs.
  bool runs = false;
};

void to_json(Json& json, const RankView& view);
void from_json(const Json& json, RankView& view);

}  // namespace rankrun::inline api

namespace rankrun::inline api::worker_env {

// The variables that tell `rankrun worker` who it is. The pod builder and `rankrun run` set them.

inline constexpr const char* kJobFile = "RANKRUN_JOB_FILE";  // Holds encode_worker_job().
inline constexpr const char* kToken = "RANKRUN_TOKEN";
inline constexpr const char* kOperator = "RANKRUN_OPERATOR";  // "host:port"
inline constexpr const char* kPodIndex = "RANKRUN_POD_INDEX";
inline constexpr const char* kPodName = "RANKRUN_POD_NAME";
inline constexpr const char* kPodUid = "RANKRUN_POD_UID";
inline constexpr const char* kPodIp = "RANKRUN_POD_IP";
inline constexpr const char* kNodeName = "RANKRUN_NODE_NAME";
inline constexpr const char* kWorkFolder = "RANKRUN_WORK_DIR";  // Writable, and this pod's alone.

// The pod's CPU limit, or else its request, rounded up; 0 with neither. A local run sets none.
inline constexpr const char* kPodCpus = "RANKRUN_POD_CPUS";

// Where the supervisor serves its metrics. Unset, it serves none.
inline constexpr const char* kMetricsPort = "RANKRUN_METRICS_PORT";

// A file that gets a Failure as JSON if the worker ends with one: the termination message.
inline constexpr const char* kFailureFile = "RANKRUN_FAILURE_FILE";

// For a client's ranks: the modules to import ahead, with spaces between them.
inline constexpr const char* kPreload = "RANKRUN_PRELOAD";

// The pod's own scratch folders, which a pool's pod empties after each guest, with colons between.
inline constexpr const char* kClearedFolders = "RANKRUN_CLEARED_FOLDERS";

// A local run may name a file that gets a copy of each entry of the record of items.
inline constexpr const char* kItemsFile = "RANKRUN_ITEMS_FILE";

}  // namespace rankrun::inline api::worker_env
