#include "operator/controller/probes.h"

#include <httplib.h>

#include "operator/base/error.h"

namespace rankrun::controller {
namespace {

constexpr size_t kThreads = 4;
constexpr size_t kMaxWaitingConnections = 64;

}  // namespace

ProbeServer::ProbeServer(const std::string& address, int port, std::function<bool()> ready,
                         std::function<std::string()> metrics)
    : http_(std::make_unique<httplib::Server>()), port_(port) {
  using httplib::Request;
  using httplib::Response;
  http_->Get("/healthz", [](const Request&, Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  http_->Get("/readyz", [ready = std::move(ready)](const Request&, Response& response) {
    const bool is_ready = ready();
    response.status = is_ready ? 200 : 503;
    response.set_content(is_ready ? "ok\n" : "not ready\n", "text/plain");
  });
  http_->Get("/metrics", [metrics = std::move(metrics)](const Request&, Response& response) {
    response.set_content(metrics(), "text/plain; version=0.0.4; charset=utf-8");
  });

  // A connection holds a thread, so none may linger.
  http_->new_task_queue = [] {
    return new httplib::ThreadPool(kThreads, 4 * kThreads, kMaxWaitingConnections);
  };
  http_->set_keep_alive_max_count(1);
  http_->set_keep_alive_timeout(1);
  http_->set_read_timeout(1);
  http_->set_payload_max_length(1024);
  // httplib's default, SO_REUSEPORT, would let a second operator share the port unnoticed.
  http_->set_socket_options([](socket_t socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });

  if (port == 0) port_ = http_->bind_to_any_port(address);
  if (port == 0 ? port_ < 0 : !http_->bind_to_port(address, port)) {
    throw Error(Reason::SystemError, "cannot listen on {} port {}: {}", address, port,
                errno_text());
  }
  thread_ = std::jthread([this] { http_->listen_after_bind(); });
  http_->wait_until_ready();
}

ProbeServer::~ProbeServer() { http_->stop(); }

}  // namespace rankrun::controller
