#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "operator/kube/config.h"
#include "operator/kube/credentials.h"
#include "operator/kube/work_queue.h"

namespace httplib {
class ClientImpl;
}

namespace rankrun::kube {

using Query = std::map<std::string, std::string>;

struct Request {
  std::string method;
  std::string path;
  Query query;
  std::string body;  // JSON.

  // If set, it gets the body of a successful response as that arrives. It may throw.
  std::function<void(std::string_view)> receiver;
};

struct Response {
  int code = 0;  // 0 if no whole answer came; `body` then says why.
  std::string body;
  std::optional<Delay> retry_after;
};

// One keep-alive connection to the API server, for one thread at a time. The process must ignore
// SIGPIPE.
class Connection {
 public:
  // Throws AccessDenied if the client certificate or its key cannot be used.
  Connection(const Server& server, const Credential& credential);
  ~Connection();

  // Whether this connection shows that credential's certificate.
  bool fits(const Credential& credential) const { return certificate_ == credential.certificate; }

  // Gives up after `silence` without progress, or on `stop`. Throws AccessDenied if the server's
  // certificate is not trusted.
  Response send(const Request& request, const std::string& token, Delay silence,
                const std::stop_token& stop);

 private:
  const Server& server_;
  std::string certificate_;
  std::unique_ptr<httplib::ClientImpl> http_;
};

}  // namespace rankrun::kube
