#pragma once

#include <string>
#include <string_view>

#include "worker/protocol/setup.h"

// What any of a rank's processes can ask of the supervisor, in any language: one line on a new
// connection to the socket in the rank's folder. The answer is a line too: "0", "1", or "!" and
// an error's message. rankrun/_requests.py does the same.
//
// That folder also takes the files "crash", from Python's faulthandler, and "torch", from
// rankrun_torch.py.
namespace rankrun::worker::inline protocol {

inline constexpr const char* kRankFolderVariable = "RANKRUN_RANK_FOLDER";
inline constexpr const char* kSupervisorVariable = "RANKRUN_SUPERVISOR_PID";

namespace request {

inline constexpr std::string_view kStopping = "stopping";
inline constexpr std::string_view kCheckpoint = "checkpoint";
inline constexpr std::string_view kRestore = "restore";  // Waits until the folder is filled.
inline constexpr std::string_view kCrash = "crash ";     // And the thread's id.

}  // namespace request

std::string rank_folder(const Pod& pod, const Placement& placement);

// $RANKRUN_CHECKPOINT. A pod's ranks share it.
inline std::string checkpoint_folder(const Pod& pod) { return pod.work_folder + "/checkpoint"; }

// Throws FunctionError.
bool ask_supervisor(std::string_view request);

}  // namespace rankrun::worker::inline protocol
