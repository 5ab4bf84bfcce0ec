#include "common/base/time.h"

#include <sstream>
#include <utility>

#include <fmt/chrono.h>

namespace rankrun::inline base {

using std::chrono::floor;

Time now() { return floor<std::chrono::microseconds>(std::chrono::system_clock::now()); }

std::string format_time(Time time) {
  return fmt::format("{:%FT%T}Z", floor<std::chrono::seconds>(time));
}

std::string format_micro_time(Time time) { return fmt::format("{:%FT%T}Z", time); }

std::optional<Time> parse_time(std::string_view text) {
  std::istringstream stream{std::string(text)};
  Time time;
  if (!(stream >> std::chrono::parse("%FT%TZ", time))) return std::nullopt;
  return time;
}

double Stopwatch::lap() {
  const auto previous = std::exchange(start_, std::chrono::steady_clock::now());
  return Seconds(start_ - previous).count();
}

}  // namespace rankrun::inline base
