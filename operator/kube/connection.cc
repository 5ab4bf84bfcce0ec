#include "operator/kube/connection.h"

// Or httplib spends a round trip on "Expect: 100-continue" for every pod.
#define CPPHTTPLIB_EXPECT_100_THRESHOLD 0
// getaddrinfo_a starts threads of its own, which crash under ThreadSanitizer.
#undef CPPHTTPLIB_USE_NON_BLOCKING_GETADDRINFO
#include <httplib.h>
#include <netinet/tcp.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "common/base/error.h"
#include "common/base/host.h"
#include "operator/kube/port_forward.h"

namespace rankrun::kube {
namespace {

constexpr Delay kConnectTimeout(5000);

// httplib sends only the first certificate of a PEM text.
void add_chain(SSL_CTX* context, const std::string& certificates) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> pem(BIO_new_mem_buf(certificates.c_str(), -1),
                                                      BIO_free);
  const auto next = [&] {
    return std::unique_ptr<X509, decltype(&X509_free)>(
        PEM_read_bio_X509(pem.get(), nullptr, nullptr, nullptr), X509_free);
  };
  next();
  while (const auto issuer = next()) SSL_CTX_add1_chain_cert(context, issuer.get());
  ERR_clear_error();
}

std::unique_ptr<httplib::ClientImpl> tls_client(const Server& server,
                                                const Credential& credential) {
  httplib::SSLClient::PemMemory pem{};
  if (!credential.certificate.empty()) {
    pem = {credential.certificate.c_str(), credential.certificate.size(),
           credential.private_key.c_str(), credential.private_key.size(), ""};
  }
  auto client = std::make_unique<httplib::SSLClient>(server.host, server.port, pem);
  if (!client->is_valid()) {
    throw Error(Reason::AccessDenied, "the client certificate and key are not a PEM pair");
  }
  auto* context = static_cast<SSL_CTX*>(client->tls_context());
  add_chain(context, credential.certificate);
  client->load_ca_cert_store(server.authority.data(), server.authority.size());
  client->enable_server_certificate_verification(!server.insecure);
  if (!server.tls_name.empty()) {
    // OpenSSL then checks this name along with the chain, in place of httplib's check of the host.
    X509_VERIFY_PARAM* checks = SSL_CTX_get0_param(context);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, server.tls_name.c_str()) != 1 &&
        X509_VERIFY_PARAM_set1_host(checks, server.tls_name.c_str(), 0) != 1) {
      throw Error(Reason::AccessDenied, "tls-server-name \"{}\" is not a name", server.tls_name);
    }
    client->enable_server_hostname_verification(false);
  }
  return client;
}

// A watch is silent for minutes. Probes notice within 30 s that its server has vanished.
void probe_when_idle(socket_t socket) {
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 15);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

httplib::Request to_http(const Request& request, const Server& server, const std::string& token) {
  httplib::Request http;
  http.method = request.method;
  http.path = server.path_prefix + request.path;
  http.params = {request.query.begin(), request.query.end()};
  http.body = request.body;
  http.headers = {{"Accept", "application/json"},
                  {"User-Agent", fmt::format("rankrun/{}", version())}};
  if (!token.empty()) http.headers.emplace("Authorization", "Bearer " + token);
  http.headers.insert(server.headers.begin(), server.headers.end());
  if (!request.body.empty()) {
    http.headers.emplace("Content-Type", request.method == "PATCH" ? "application/merge-patch+json"
                                                                   : "application/json");
  }
  return http;
}

}  // namespace

std::shared_ptr<void> tls_context(const Server& server, const Credential& credential) {
  const std::shared_ptr<httplib::ClientImpl> owner = tls_client(server, credential);
  return {owner, static_cast<httplib::SSLClient&>(*owner).tls_context()};
}

Connection::Connection(const Server& server, const Credential& credential)
    : server_(server),
      certificate_(credential.certificate),
      http_(server.tls ? tls_client(server, credential)
                       : std::make_unique<httplib::ClientImpl>(server.host, server.port)) {
  http_->set_keep_alive(true);
  http_->set_tcp_nodelay(true);
  http_->set_socket_options(probe_when_idle);
}

Connection::~Connection() = default;

Response Connection::send(const Request& request, const std::string& token, Delay silence,
                          const std::stop_token& stop) {
  http_->set_connection_timeout(std::min(silence, kConnectTimeout));
  http_->set_read_timeout(silence);
  http_->set_write_timeout(silence);

  Response response;
  std::exception_ptr receiver_error;
  httplib::Request http = to_http(request, server_, token);
  http.response_handler = [&](const httplib::Response& head) {
    response.code = head.status;
    if (head.has_header("Retry-After")) {
      response.retry_after = std::chrono::seconds(
          std::clamp<size_t>(head.get_header_value_u64("Retry-After"), 1, 300));
    }
    return !stop.stop_requested();
  };
  http.content_receiver = [&](const char* data, size_t size, size_t, size_t) {
    try {
      if (request.receiver && response.code == 200) {
        request.receiver({data, size});
      } else {
        response.body.append(data, size);
      }
    } catch (...) {
      receiver_error = std::current_exception();
    }
    return !receiver_error;
  };

  const std::stop_callback interrupt(stop, [this] { http_->stop(); });
  if (stop.stop_requested()) return {.body = "the request was cancelled"};
  const httplib::Result result = http_->send(http);
  if (receiver_error) std::rethrow_exception(receiver_error);
  if (result) return response;
  if (result.error() == httplib::Error::SSLServerVerification ||
      result.error() == httplib::Error::SSLServerHostnameVerification) {
    throw Error(Reason::AccessDenied,
                "the certificate of {} is not trusted ({}): check the certificate authority",
                server_.url, httplib::to_string(result.error()));
  }
  return {.body = fmt::format("no answer from {}: {}", server_.url,
                              httplib::to_string(result.error()))};
}

}  // namespace rankrun::kube
