#include "common/api/worker.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/api/limits.h"
#include "common/base/crypto.h"
#include "common/base/text.h"

namespace rankrun::inline api {

std::string job_token(std::string_view installation_key, std::string_view job_uid) {
  return hmac_sha256(installation_key, fmt::format("token\n{}", job_uid));
}

std::string attempt_key(std::string_view installation_key, std::string_view job_uid, int attempt) {
  return hmac_sha256(installation_key, fmt::format("attempt\n{}\n{}", attempt, job_uid));
}

std::string pod_ticket(std::string_view attempt_key, int pod_index) {
  return hmac_sha256(attempt_key, fmt::format("ticket\n{}", pod_index));
}

void to_json(Json& json, const RankView& view) {
  json = {{"rank", view.rank}, {"stage", view.stage}};
  if (!view.device.empty()) json["device"] = printable(view.device, kMaxStatusNameBytes);
  if (view.runs) json["seconds"] = view.seconds;
}

void from_json(const Json& json, RankView& view) {
  view = {.rank = json.at("rank"),
          .device = json.value("device", ""),
          .stage = json.at("stage"),
          .seconds = json.value("seconds", 0.0),
          .runs = json.contains("seconds")};
}

}  // namespace rankrun::inline api
