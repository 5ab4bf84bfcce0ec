#pragma once

#include <memory>
#include <string>

#include "operator/api/messages.h"

namespace rankrun::link {

class HttpServer;

inline constexpr size_t kMaxRequestBytes = 64 << 10;

// Answers supervisors. Called from several threads, and only for requests signed with the token of
// the job that they name. An exception makes the supervisor ask again.
class Handler {
 public:
  virtual ~Handler() = default;
  virtual Location locate(const LocateRequest& request) = 0;
  virtual Verdict advance(const Progress& progress) = 0;
};

// The HTTP endpoint that supervisors call. It serves from construction until destruction.
class Server {
 public:
  // Port 0 picks a free one. `handler` must outlive the server.
  Server(const std::string& address, int port, std::string installation_key, Handler& handler,
         int threads, size_t max_request_bytes = kMaxRequestBytes);
  ~Server();

  int port() const;

 private:
  std::unique_ptr<HttpServer> http_;
};

}  // namespace rankrun::link
