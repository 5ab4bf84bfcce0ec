#pragma once

#include <string>
#include <string_view>

// Every secret derives from the installation key, so the operator stores none for a job.
namespace rankrun {

// Shared by all of a job's pods. It signs their requests and never crosses the network.
std::string job_token(std::string_view installation_key, std::string_view job_uid);

// Known to the operator and to one attempt's coordinator.
std::string attempt_key(std::string_view installation_key, std::string_view job_uid, int attempt);

// The operator's word that this pod holds this index in the attempt. A superseded pod gets none.
std::string pod_ticket(std::string_view attempt_key, int pod_index, std::string_view pod_uid);

}  // namespace rankrun
