#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

// One JSON object for each line on stderr: time, level, message, and the given fields. The message
// is a constant phrase; what varies goes in the fields. Safe to call from any thread.
namespace rankrun::kube::log {

using Fields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// "debug", "info", "warning" or "error".
void set_level(const std::string& level);

void debug(std::string_view message, Fields fields = {});
void info(std::string_view message, Fields fields = {});
void warning(std::string_view message, Fields fields = {});
void error(std::string_view message, Fields fields = {});

}  // namespace rankrun::kube::log
