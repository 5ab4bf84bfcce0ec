#include "operator/link/http.h"

// All of a large job's pods may call at once.
#define CPPHTTPLIB_LISTEN_BACKLOG 4096
#include <httplib.h>

#include <optional>

#include "operator/base/crypto.h"
#include "operator/base/error.h"
#include "operator/link/reception.h"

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

// The library binds, parses and formats. Its own loop would give each connection a thread.
struct HttpServer::Listener : httplib::Server {
  std::string answer(const std::string& request) {
    httplib::detail::BufferStream stream;
    stream.write(request.data(), request.size());
    bool closed = false;
    process_request(stream, "", 0, "", 0, /*close_connection=*/true, closed, nullptr);
    return stream.get_buffer().substr(request.size());
  }

  void start(size_t max_request_bytes, int threads) {
    reception.emplace(Fd(svr_sock_), max_request_bytes, threads,
                      [this](const std::string& request) { return answer(request); });
  }

  std::optional<Reception> reception;
};

HttpServer::HttpServer(const std::string& address, int port, int threads, size_t max_request_bytes,
                       const Routes& routes, const std::function<Response(const Request&)>& respond)
    : listener_(std::make_unique<Listener>()), port_(port) {
  Listener& server = *listener_;
  server.set_socket_options(reuse_address);
  server.set_tcp_nodelay(true);
  server.set_payload_max_length(max_request_bytes);
  const auto handle = [respond](const httplib::Request& in, httplib::Response& out) {
    const Response response = respond(
        {in.path, in.get_header_value(kJobHeader), in.get_header_value(kSignatureHeader), in.body});
    out.status = response.status;
    out.set_content(response.body, response.content_type);
  };
  for (const std::string& path : routes.get) server.Get(path, handle);
  for (const std::string& path : routes.post) server.Post(path, handle);
  // A few bytes of Range could ask for the same body a thousand times over.
  server.set_pre_routing_handler([](const httplib::Request& in, httplib::Response& out) {
    if (in.ranges.empty()) return httplib::Server::HandlerResponse::Unhandled;
    out.status = 416;
    return httplib::Server::HandlerResponse::Handled;
  });

  if (port == 0) port_ = server.bind_to_any_port(address);
  if (port_ < 0 || (port != 0 && !server.bind_to_port(address, port))) {
    throw Error(Reason::SystemError, "cannot listen on {} port {}: {}", address, port,
                errno_text());
  }
  server.start(max_request_bytes, threads);
}

HttpServer::~HttpServer() = default;

}  // namespace rankrun::link
