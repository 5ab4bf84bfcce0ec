#include "worker/supervisor/log_forwarder.h"

#include <climits>
#include <tuple>
#include <utility>

namespace rankrun {
namespace {

// Longer lines are folded. With its prefix a line then fits one atomic write to a pipe, so lines of
// different supervisors never mix.
constexpr size_t kMaxLineBytes = PIPE_BUF - 32;
constexpr size_t kTailBytes = 1024;

}  // namespace

LogForwarder::LogForwarder(EventLoop& loop, Fd pipe, std::string_view label, int destination)
    : prefix_(fmt::format("[{}] ", label)),
      destination_(destination),
      pipe_(
          loop, std::move(pipe), [this](std::string_view& bytes) { read(bytes); },
          [](const std::string&) {}) {}

void LogForwarder::read(std::string_view& bytes) {
  for (const char byte : std::exchange(bytes, {})) {
    if (byte == '\n' || line_.size() == kMaxLineBytes) end_line();
    if (byte != '\n') line_ += byte;
  }
}

void LogForwarder::end_line() {
  line_ += '\n';
  std::ignore = write_all(destination_, prefix_ + line_);
  tail_ += line_;
  if (tail_.size() > 2 * kTailBytes) tail_.erase(0, tail_.size() - kTailBytes - 1);
  line_.clear();
}

void LogForwarder::flush() {
  pipe_.drain();
  if (!line_.empty()) end_line();
}

std::string LogForwarder::last_lines() const {
  std::string_view lines = tail_;
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  if (lines.size() > kTailBytes - 1) {
    // Whole lines only: half of a URL would escape redaction.
    const size_t end_of_cut = lines.find('\n', lines.size() - kTailBytes);
    lines = end_of_cut == std::string_view::npos ? "" : lines.substr(end_of_cut + 1);
  }
  return std::string(lines);
}

}  // namespace rankrun
