#include "worker/supervisor/log_forwarder.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <tuple>
#include <utility>

namespace rankrun::worker::supervisor {
namespace {

// Longer lines are folded. With its prefix a line then fits one atomic write to a pipe, so lines of
// different supervisors never mix.
constexpr size_t kMaxLineBytes = PIPE_BUF - 32;
constexpr size_t kTailBytes = 1024;

// A line that stays unfinished is shown after 1 s, then 2 s, and so on up to this.
constexpr int kLongestPauseSeconds = 30;

// Takes out each ESC [ ... m, and its kin that move the cursor.
std::string without_styles(std::string text) {
  for (size_t start = 0; (start = text.find("\033[", start)) != std::string::npos;) {
    const size_t last = text.find_first_not_of("0123456789;?", start + 2);
    text.erase(start, last == std::string::npos ? last : last + 1 - start);
  }
  return text;
}

}  // namespace

LogForwarder::LogForwarder(net::EventLoop& loop, Fd pipe, std::string_view label,
                           Destination destination, Destination on_line)
    : loop_(loop),
      prefix_(fmt::format("[{}] ", label)),
      destination_(std::move(destination)),
      on_line_(std::move(on_line)),
      pipe_(
          loop, std::move(pipe), [this](std::string_view& bytes) { read(bytes); },
          [](const std::string&) {}) {}

void LogForwarder::read(std::string_view& bytes) {
  for (const char byte : std::exchange(bytes, {})) {
    if (line_.size() == kMaxLineBytes && showings_ > 0) drop_old_frames();
    if (byte == '\n' || line_.size() == kMaxLineBytes) end_line();
    if (byte != '\n') line_ += byte;
  }
  if (line_.empty() || std::exchange(is_timer_set_, true)) return;
  const std::chrono::seconds pause(std::min(showings_ + 1, kLongestPauseSeconds));
  timer_ = loop_.after(pause, [this] { show_unfinished(); });
}

// A carriage return begins a new frame, which a terminal draws over the last.
void LogForwarder::drop_old_frames() {
  const size_t text_end = line_.find_last_not_of('\r');
  if (text_end != std::string::npos) line_.erase(0, line_.rfind('\r', text_end) + 1);
}

void LogForwarder::show_unfinished() {
  is_timer_set_ = false;
  ++showings_;
  drop_old_frames();
  const std::string frame = line_.substr(0, line_.find('\r'));
  if (frame.empty() || std::exchange(shown_, frame) == frame) return;
  show(frame);
}

void LogForwarder::show(const std::string& text) const {
  const std::string line = prefix_ + text + '\n';
  if (destination_) return destination_(line);
  std::ignore = write_all(STDERR_FILENO, line);
}

void LogForwarder::end_line() {
  if (std::exchange(showings_, 0) > 0) drop_old_frames();
  timer_.reset();
  is_timer_set_ = false;
  if (on_line_) on_line_(line_);
  const std::string shown = std::exchange(shown_, {});
  if (shown.empty() || shown != line_) show(line_);
  drop_old_frames();
  tail_ += without_styles(line_.substr(0, line_.find('\r'))) + '\n';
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

}  // namespace rankrun::worker::supervisor
