#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/net/connection.h"
#include "worker/protocol/wire.h"

namespace rankrun::worker::supervisor {

// Copies a process's output from a pipe to `destination`, with "[label] " before each line, and
// remembers how it ended. A line that is slow to end, such as a progress bar, is shown as it stands
// from time to time.
class LogForwarder {
 public:
  using Destination = std::function<void(const std::string& line)>;

  // With no destination it is standard error. `on_line` sees each line that has ended.
  LogForwarder(net::EventLoop& loop, Fd pipe, std::string_view label, Destination destination = {},
               Destination on_line = {});

  // Forwards all that the process has written so far, a line that lacks its end too.
  void flush();

  // The last few lines, without their colours or a final newline.
  std::string last_lines() const;

 private:
  void read(std::string_view& bytes);
  void show(const std::string& text) const;
  void end_line();
  void show_unfinished();
  void drop_old_frames();

  net::EventLoop& loop_;
  std::string prefix_;
  Destination destination_;
  Destination on_line_;
  std::string line_;  // Not yet ended.
  int showings_ = 0;  // Of that line.
  std::string shown_;
  net::EventLoop::Handle timer_;
  bool is_timer_set_ = false;
  std::string tail_;
  net::Connection pipe_;
};

}  // namespace rankrun::worker::supervisor
