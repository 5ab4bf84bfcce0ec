#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

namespace httplib {
class Server;
}

namespace rankrun::controller {

// Serves /healthz, /readyz and /metrics from construction until destruction.
class ProbeServer {
 public:
  // Port 0 picks a free one. The functions are called from the server's threads.
  ProbeServer(const std::string& address, int port, std::function<bool()> ready,
              std::function<std::string()> metrics);
  ~ProbeServer();

  int port() const { return port_; }

 private:
  std::unique_ptr<httplib::Server> http_;
  int port_;
  std::jthread thread_;
};

}  // namespace rankrun::controller
