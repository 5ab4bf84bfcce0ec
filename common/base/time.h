#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace rankrun::inline base {

// A moment on the wall clock, as stored in status. Rules take it as an argument and never read it.
using Time = std::chrono::sys_time<std::chrono::microseconds>;
using Seconds = std::chrono::duration<double>;

Time now();

// RFC 3339 in UTC. Kubernetes' Time has whole seconds; its MicroTime has six decimals.
std::string format_time(Time time);
std::string format_micro_time(Time time);

// Reads either form. Empty for any other text.
std::optional<Time> parse_time(std::string_view text);

// Measures consecutive stages on the monotonic clock.
class Stopwatch {
 public:
  // Seconds since the last lap, or since construction.
  double lap();

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace rankrun::inline base
