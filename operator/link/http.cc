#include "operator/link/http.h"

// All of a large job's pods may call at once.
#define CPPHTTPLIB_LISTEN_BACKLOG 4096
#include <httplib.h>

#include <thread>

#include "operator/base/crypto.h"
#include "operator/base/error.h"

namespace rankrun::link {
namespace {

using namespace std::chrono_literals;

constexpr const char* kJobHeader = "Rankrun-Job";
constexpr const char* kSignatureHeader = "Rankrun-Signature";

// The library's default, SO_REUSEPORT, would let a second operator share the port unnoticed.
void reuse_address(socket_t socket) {
  const int on = 1;
  ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
}

}  // namespace

std::string sign(const Request& request, const std::string& token) {
  return hmac_sha256(token, request.path + '\n' + request.body);
}

Response post(const std::string& endpoint, const Request& request) {
  httplib::Client client("http://" + endpoint);
  client.set_tcp_nodelay(true);
  client.set_connection_timeout(2s);
  client.set_read_timeout(15s);
  const httplib::Headers headers = {{kJobHeader, request.job_uid},
                                    {kSignatureHeader, request.signature}};
  const auto result = client.Post(request.path, headers, request.body, "application/json");
  if (!result) {
    throw Error(Reason::SystemError, "the operator at {} does not answer: {}", endpoint,
                httplib::to_string(result.error()));
  }
  return {result->status, result->body};
}

struct HttpServer::Listener {
  httplib::Server server;
  std::jthread thread;
};

HttpServer::HttpServer(const std::string& address, int port, int threads, size_t max_request_bytes,
                       const std::function<Response(const Request&)>& respond)
    : listener_(std::make_unique<Listener>()), port_(port) {
  httplib::Server& server = listener_->server;
  server.new_task_queue = [threads] { return new httplib::ThreadPool(threads); };
  server.set_socket_options(reuse_address);
  server.set_tcp_nodelay(true);
  server.set_payload_max_length(max_request_bytes);
  // A connection holds a thread, so it gets one request and little time to send it.
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(1);
  server.set_read_timeout(1s);
  for (const char* path : {kLocatePath, kProgressPath}) {
    server.Post(path, [respond](const httplib::Request& in, httplib::Response& out) {
      const Response response = respond({in.path, in.get_header_value(kJobHeader),
                                         in.get_header_value(kSignatureHeader), in.body});
      out.status = response.status;
      out.set_content(response.body, response.status == 200 ? "application/json" : "text/plain");
    });
  }

  if (port == 0) port_ = server.bind_to_any_port(address);
  if (port_ < 0 || (port != 0 && !server.bind_to_port(address, port))) {
    throw Error(Reason::SystemError, "cannot listen for workers on {}:{}: {}", address, port,
                errno_text());
  }
  listener_->thread = std::jthread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
}

HttpServer::~HttpServer() { listener_->server.stop(); }

}  // namespace rankrun::link
