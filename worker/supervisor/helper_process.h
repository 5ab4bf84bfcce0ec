#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "worker/rendezvous/connection.h"
#include "worker/supervisor/pod_processes.h"

namespace rankrun {

// The supervisor's end of a porter or the keeper. They run no user code, and each says Leaving
// before it exits.
class HelperProcess {
 public:
  // Has the template start it, with `socket` if there is one. `on_end` learns whether it said
  // Leaving, and may destroy this.
  HelperProcess(const Workplace& place, const Order& order, const Fd& socket, Sender on_message,
                std::function<void(bool has_left)> on_end);

  void send(const Message& message) { control_->send(message); }
  bool has_exited() const { return has_exited_; }

  // Adds the Staging messages of what it may not have published.
  void add_staging(std::vector<Message>& all) const;

 private:
  std::optional<Connection> control_;
  std::map<std::string, Message> staging_;  // By URI.
  bool has_left_ = false;
  bool has_exited_ = false;
};

}  // namespace rankrun
