#pragma once

#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>

#include "operator/kube/credentials.h"

namespace rankrun::kube {

// A stream to a port on a pod's loopback, in a websocket through the API server. It is for one
// thread, and every call throws once it has ended or `stop` is requested. The process must ignore
// SIGPIPE.
class PortForward {
 public:
  // Throws ApiError, with AccessDenied without the right pods/portforward.
  PortForward(const Server& server, const Credential& credential, const std::string& name_space,
              const std::string& pod, int port, const std::stop_token& stop);
  ~PortForward();

  void send(std::string_view bytes);

  // Some bytes, however long they take.
  std::string receive();

 private:
  class Socket;

  void send_frame(int kind, std::string_view payload);

  std::unique_ptr<Socket> socket_;
  int channel_ = 0;               // 0 has the data, and 1 an error.
  std::set<int> unopened_{0, 1};  // Each begins with the port's number.
};

// What a connection to the server needs of OpenSSL: an SSL_CTX with the client's certificate and
// the authorities.
std::shared_ptr<void> tls_context(const Server& server, const Credential& credential);

}  // namespace rankrun::kube
