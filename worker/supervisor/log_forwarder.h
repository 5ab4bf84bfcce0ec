#pragma once

#include <string>
#include <string_view>

#include "worker/rendezvous/connection.h"

namespace rankrun {

// Copies a process's output from a pipe to `destination`, with "[label] " before each line, and
// remembers how it ended.
class LogForwarder {
 public:
  LogForwarder(EventLoop& loop, Fd pipe, std::string_view label, int destination);

  // Forwards all that the process has written so far, a line that lacks its end too.
  void flush();

  // The last few lines, without a final newline.
  std::string last_lines() const;

 private:
  void read(std::string_view& bytes);
  void end_line();

  std::string prefix_;
  int destination_;
  std::string line_;  // Not yet ended.
  std::string tail_;
  Connection pipe_;
};

}  // namespace rankrun
