#include "operator/kube/port_forward.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <nlohmann/json.hpp>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "operator/kube/client.h"

namespace rankrun::kube {
namespace {

constexpr int kBinary = 2;
constexpr int kClose = 8;
constexpr int kPing = 9;
constexpr int kPong = 10;
constexpr int kPingSeconds = 10;  // Proxies cut a stream that is idle.
constexpr int kSilenceSeconds = 30;
constexpr size_t kMostFrameBytes = size_t{16} << 20;
constexpr size_t kMostHeadBytes = 16384;

ApiError broken(std::string_view why) { return {0, {}, fmt::format("the port-forward {}", why)}; }

}  // namespace

class PortForward::Socket {
 public:
  Socket(const Server& server, const Credential& credential, const std::stop_token& stop)
      : stop_(stop) {
    bio_.reset(BIO_new_connect(endpoint_of(server.host, std::to_string(server.port)).c_str()));
    BIO_set_conn_mode(bio_.get(), BIO_SOCK_NODELAY | BIO_SOCK_KEEPALIVE);
    BIO_set_nbio(bio_.get(), 1);
    if (server.tls) add_tls(server, credential);
    while (BIO_do_connect(bio_.get()) != 1) wait(kSilenceSeconds);
  }

  void write(std::string_view bytes) {
    for (size_t count = 0; !bytes.empty();) {
      if (BIO_write_ex(bio_.get(), bytes.data(), bytes.size(), &count) == 1) {
        bytes.remove_prefix(count);
      } else {
        wait(kSilenceSeconds);
      }
    }
  }

  // `on_idle`, if there is one, is called now and then in place of giving up.
  std::string read(size_t size, const std::function<void()>& on_idle = {}) {
    std::string bytes(size, '\0');
    for (size_t done = 0, count = 0; done < size;) {
      if (BIO_read_ex(bio_.get(), bytes.data() + done, size - done, &count) == 1) {
        done += count;
      } else {
        wait(on_idle ? kPingSeconds : kSilenceSeconds, on_idle);
      }
    }
    return bytes;
  }

 private:
  void add_tls(const Server& server, const Credential& credential) {
    const std::shared_ptr<void> context = tls_context(server, credential);
    if (server.authority.empty()) {
      SSL_CTX_set_default_verify_paths(static_cast<SSL_CTX*>(context.get()));
    }
    bio_.reset(BIO_push(BIO_new_ssl(static_cast<SSL_CTX*>(context.get()), 1), bio_.release()));
    SSL* ssl = nullptr;
    BIO_get_ssl(bio_.get(), &ssl);
    const std::string& name = server.tls_name.empty() ? server.host : server.tls_name;
    SSL_set_verify(ssl, server.insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nullptr);
    SSL_set_tlsext_host_name(ssl, name.c_str());
    if (SSL_set1_host(ssl, name.c_str()) != 1) throw broken("cannot check the server's name");
  }

  // After a call that has done nothing.
  void wait(int seconds, const std::function<void()>& on_idle = {}) const {
    if (BIO_should_retry(bio_.get()) == 0) {
      const char* reason = ERR_reason_error_string(ERR_peek_last_error());
      ERR_clear_error();
      throw broken(reason != nullptr ? fmt::format("fails: {}", reason) : "has closed");
    }
    pollfd watched{.fd = static_cast<int>(BIO_get_fd(bio_.get(), nullptr)), .events = POLLOUT};
    if (BIO_should_read(bio_.get()) != 0) watched.events = POLLIN;
    for (int tenths = 0; tenths < 10 * seconds; ++tenths) {
      if (stop_.stop_requested()) throw broken("was cancelled");
      if (::poll(&watched, 1, 100) > 0) return;
    }
    if (!on_idle) throw broken("is silent");
    on_idle();
  }

  const std::stop_token stop_;
  std::unique_ptr<BIO, decltype(&BIO_free_all)> bio_{nullptr, BIO_free_all};
};

PortForward::PortForward(const Server& server, const Credential& credential,
                         const std::string& name_space, const std::string& pod, int port,
                         const std::stop_token& stop)
    : socket_(std::make_unique<Socket>(server, credential, stop)) {
  std::multimap<std::string, std::string> headers = server.headers;
  headers.insert({{"Host", endpoint_of(server.host, std::to_string(server.port))},
                  {"Connection", "Upgrade"},
                  {"Upgrade", "websocket"},
                  {"Sec-WebSocket-Version", "13"},
                  {"Sec-WebSocket-Key", to_base64(random_hex(8))},
                  {"Sec-WebSocket-Protocol", "v4.channel.k8s.io"}});
  if (!credential.token.empty()) headers.emplace("Authorization", "Bearer " + credential.token);
  std::string request = fmt::format("GET {}{}/portforward?ports={} HTTP/1.1\r\n",
                                    server.path_prefix, kPods.path(name_space, pod), port);
  for (const auto& [name, value] : headers) request += fmt::format("{}: {}\r\n", name, value);
  socket_->write(request + "\r\n");

  std::string head;
  while (!head.ends_with("\r\n\r\n") && head.size() < kMostHeadBytes) head += socket_->read(1);
  const std::string status = head.substr(0, head.find('\r')).substr(head.find(' ') + 1);
  if (status.starts_with("101")) return;
  throw ApiError(static_cast<int>(std::strtol(status.c_str(), nullptr, 10)), {},
                 fmt::format("a port-forward to pod {} gets the answer {}", pod, status));
}

PortForward::~PortForward() = default;

void PortForward::send(std::string_view bytes) {
  if (!bytes.empty()) send_frame(kBinary, std::string(1, '\0').append(bytes));
}

// A mask keeps a browser's script from choosing the bytes. There is none here, so it is zero.
void PortForward::send_frame(int kind, std::string_view payload) {
  const int digits = payload.size() < 126 ? 0 : payload.size() < 65536 ? 2 : 8;
  const size_t length = digits == 0 ? payload.size() : digits == 2 ? 126 : 127;
  std::string frame{static_cast<char>(0x80 | kind), static_cast<char>(0x80 | length)};
  for (int digit = digits; digit-- > 0;) frame += static_cast<char>(payload.size() >> (8 * digit));
  socket_->write(frame.append(4, '\0').append(payload));
}

std::string PortForward::receive() {
  while (true) {
    const std::string start = socket_->read(2, [this] { send_frame(kPing, ""); });
    const int kind = start[0] & 0xf;
    size_t size = start[1] & 0x7f;
    if (size >= 126) {
      const std::string digits = socket_->read(std::exchange(size, 0) == 126 ? 2 : 8);
      for (const unsigned char digit : digits) size = (size << 8) | digit;
    }
    if (kind == kClose || size > kMostFrameBytes) throw broken("has closed");
    std::string payload = socket_->read(size);
    if (kind == kPing) send_frame(kPong, payload);
    if (kind == kPing || kind == kPong || payload.empty()) continue;
    if (kind == kBinary) channel_ = static_cast<unsigned char>(payload.front());
    payload.erase(0, (kind == kBinary ? 1 : 0) + (2 * unopened_.erase(channel_)));
    if (payload.empty()) continue;
    if (channel_ != 0) throw broken("fails: " + payload);
    return payload;
  }
}

}  // namespace rankrun::kube
