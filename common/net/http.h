#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/net/tls.h"

// HTTP, with one request on each connection.
namespace rankrun::net {

inline constexpr const char* kMetricsType = "text/plain; version=0.0.4; charset=utf-8";

struct Request {
  std::string path;
  std::string body;
  std::string identity;  // Under TLS: who the caller has proved to be.
};

struct Response {
  int status = 0;
  std::string body;
  std::string content_type = "text/plain";
};

// Posts JSON to "host:port" under TLS. Throws AccessDenied if the key is refused, and SystemError,
// with only the cause, if no response comes.
Response post(const std::string& endpoint, const Credential& credential, const std::string& path,
              const std::string& body);

// The paths that a server answers, by method.
struct Routes {
  std::vector<std::string> get;
  std::vector<std::string> post;
};

// Serves from construction until destruction. Callers that are slow or silent hold nobody up: each
// gets little time and memory, and a new one pushes out the oldest.
class HttpServer {
 public:
  using Respond = std::function<Response(const Request&)>;

  // Port 0 picks a free one, and an empty address stands for all, of IPv4 and IPv6. At most
  // `threads` calls of `respond` run at once. With `key_of` it speaks only TLS, and else only plain
  // text.
  HttpServer(const std::string& address, int port, int threads, size_t max_body_bytes,
             const Routes& routes, const Respond& respond, KeyOf key_of = nullptr);
  ~HttpServer();

  int port() const;

 private:
  class Server;

  std::unique_ptr<Server> server_;
};

}  // namespace rankrun::net
