#include "operator/kube/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <nlohmann/json.hpp>

#include "common/base/text.h"

namespace rankrun::kube::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern(R"({"time":"%Y-%m-%dT%T.%fZ","level":"%l",%v})",
                     spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

std::string json_string(std::string_view text) {
  using Json = nlohmann::json;
  return json_text(Json(text));
}

void write(spdlog::level::level_enum level, std::string_view message, Fields fields) {
  if (!logger().should_log(level)) return;
  std::string line = "\"message\":" + json_string(message);
  for (const auto& [name, value] : fields) {
    line += "," + json_string(name) + ":" + json_string(redact_text(value));
  }
  logger().log(level, spdlog::string_view_t(line));
}

}  // namespace

void set_level(const std::string& level) { logger().set_level(spdlog::level::from_str(level)); }

void debug(std::string_view message, Fields fields) {
  write(spdlog::level::debug, message, fields);
}
void info(std::string_view message, Fields fields) { write(spdlog::level::info, message, fields); }
void warning(std::string_view message, Fields fields) {
  write(spdlog::level::warn, message, fields);
}
void error(std::string_view message, Fields fields) { write(spdlog::level::err, message, fields); }

}  // namespace rankrun::kube::log
