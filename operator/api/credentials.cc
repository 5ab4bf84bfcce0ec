#include "operator/api/credentials.h"

#include <fmt/format.h>

#include "operator/base/crypto.h"

namespace rankrun {

std::string job_token(std::string_view installation_key, std::string_view job_uid) {
  return hmac_sha256(installation_key, fmt::format("token\n{}", job_uid));
}

std::string attempt_key(std::string_view installation_key, std::string_view job_uid, int attempt) {
  return hmac_sha256(installation_key, fmt::format("attempt\n{}\n{}", attempt, job_uid));
}

std::string pod_ticket(std::string_view attempt_key, int pod_index, std::string_view pod_uid) {
  return hmac_sha256(attempt_key, fmt::format("ticket\n{}\n{}", pod_index, pod_uid));
}

}  // namespace rankrun
