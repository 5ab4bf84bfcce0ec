#include "common/net/http.h"

#include <openssl/crypto.h>
#include <poll.h>
#include <sys/socket.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "common/base/error.h"
#include "common/net/exchange.h"
#include "common/net/socket.h"

#define CPPHTTPLIB_EXPECT_100_THRESHOLD 0
#define CPPHTTPLIB_HEADER_MAX_COUNT 32
#include <httplib.h>

namespace rankrun::net {

// Lets only so many threads hold one at a time.
class Slots {
 public:
  class Held {
   public:
    explicit Held(Slots& slots) : slots_(slots) {
      std::unique_lock lock(slots.mutex_);
      slots.changed_.wait(lock, [&] { return slots.held_ < slots.count_; });
      ++slots.held_;
    }
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;
    ~Held() {
      const std::lock_guard lock(slots_.mutex_);
      --slots_.held_;
      slots_.changed_.notify_one();
    }

   private:
    Slots& slots_;
  };

  explicit Slots(int count) : count_(count) {}

  void await_all() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return held_ == 0; });
  }

 private:
  const int count_;
  int held_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

namespace {

using namespace std::chrono_literals;

constexpr Patience kRequestTime = 10s;
constexpr Patience kResponseTime = 1s;
constexpr size_t kMostHeadBytes =
    (CPPHTTPLIB_HEADER_MAX_COUNT + 1UZ) * CPPHTTPLIB_HEADER_MAX_LENGTH;
constexpr int kMostConnections = 256;  // Any more wait in the kernel's queue.
constexpr size_t kLobbySize = 128;

// A socket for IPv6 takes IPv4 too, but a kernel may be without IPv6.
std::string every_address() { return Fd(::socket(AF_INET6, SOCK_STREAM, 0)) ? "::" : "0.0.0.0"; }

// The library's own streams have limits only for each read and write.
class ExchangeStream final : public httplib::Stream {
 public:
  explicit ExchangeStream(Exchange& exchange) : exchange_(exchange) {}

  ssize_t read(char* into, size_t size) override { return exchange_.read(into, size); }
  ssize_t write(const char* bytes, size_t size) override { return exchange_.write({bytes, size}); }
  bool is_readable() const override { return exchange_.has_unread(); }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return exchange_.socket(); }
  time_t duration() const override { return 0; }

 private:
  Exchange& exchange_;
};

// For one request. The library's own TLS would load the host's authorities.
class TlsClient final : public httplib::ClientImpl {
 public:
  TlsClient(const std::string& host, int port, const Credential& credential)
      : ClientImpl(host, port), cipher_(tls_client(credential)) {}

  const std::optional<Error>& fault() const { return fault_; }

 private:
  bool process_socket(const Socket& socket, std::chrono::steady_clock::time_point /*start*/,
                      std::function<bool(httplib::Stream&)> ask) override {
    Exchange exchange(socket.sock, {.to_read = 15s, .to_write = 5s}, cipher_.get());
    ExchangeStream stream(exchange);
    const bool has_met = exchange.shake_hands();
    if (has_met && ask(stream)) return true;
    fault_ = exchange.fault();
    if (!fault_ && !has_met)
      fault_ = Error(Reason::SystemError, "the TLS handshake did not finish");
    return false;
  }

  const std::unique_ptr<Cipher> cipher_;
  std::optional<Error> fault_;
};

}  // namespace

Response post(const std::string& endpoint, const Credential& credential, const std::string& path,
              const std::string& body) {
  const auto [host, port] = split_endpoint(endpoint);
  TlsClient client(host, std::stoi(port), credential);
  client.set_tcp_nodelay(true);
  client.set_connection_timeout(2s);
  const auto result = client.Post(path, body, "application/json");
  if (result) return {.status = result->status, .body = result->body};
  throw client.fault().value_or(
      Error(Reason::SystemError, "{}", httplib::to_string(result.error())));
}

// The library parses, routes and answers. Its own loop would end at the first connection that
// cannot be accepted, and its pool can leave one queued behind another that says nothing.
class HttpServer::Server final : private httplib::Server {
 public:
  Server(Listener listener, int threads, size_t max_body_bytes, const Routes& routes,
         const Respond& respond, KeyOf key_of)
      : listener_(std::move(listener)),
        key_of_(std::move(key_of)),
        most_bytes_(kMostHeadBytes + max_body_bytes),
        turns_(threads) {
    set_payload_max_length(max_body_bytes);
    const auto answer = [this, respond](const httplib::Request& in, httplib::Response& out) {
      const Slots::Held turn(turns_);
      const Response response = respond({in.path, in.body, /*identity=*/in.remote_addr});
      out.status = response.status;
      out.set_content(response.body, response.content_type);
    };
    for (const std::string& path : routes.get) Get(path, answer);
    for (const std::string& path : routes.post) Post(path, answer);
    // A few bytes of Range could ask for the same body a thousand times over.
    set_pre_routing_handler([](const httplib::Request& in, httplib::Response& out) {
      if (in.ranges.empty()) return HandlerResponse::Unhandled;
      out.status = 416;
      return HandlerResponse::Handled;
    });
    acceptor_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) accept();
    });
  }

  ~Server() override {
    acceptor_.request_stop();
    ::shutdown(listener_.socket.get(), SHUT_RDWR);
    lobby_.close();
    acceptor_.join();
    connections_.await_all();
  }

  int port() const { return listener_.port; }

 private:
  void accept() try {
    pollfd watched{listener_.socket.get(), POLLIN};
    ::poll(&watched, 1, -1);
    Fd socket = accept_from(listener_);
    if (!socket) return;
    std::thread([this, socket = std::move(socket),
                 slot = std::make_unique<Slots::Held>(connections_)] {
      serve(socket);
      OPENSSL_thread_stop();  // Once the slot is free, the process may shut OpenSSL down.
    }).detach();
  } catch (const std::exception&) {  // Descriptors or threads are short for now.
    std::this_thread::sleep_for(1ms);
  }

  void serve(const Fd& socket) try {
    const std::unique_ptr<Cipher> cipher = key_of_ ? tls_server(key_of_) : nullptr;
    Exchange exchange(socket.get(), {kRequestTime, kResponseTime, most_bytes_}, cipher.get(),
                      &lobby_);
    ExchangeStream stream(exchange);
    bool is_closed = false;
    if (!cipher || exchange.shake_hands()) {
      process_request(stream, /*remote_addr=*/cipher ? cipher->identity() : "", 0, "", 0,
                      /*close_connection=*/true, is_closed, nullptr);
    }
    exchange.flush();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): memory is short for now.
  }

  const Listener listener_;
  const KeyOf key_of_;
  const size_t most_bytes_;
  Slots connections_{kMostConnections};
  Slots turns_;
  Lobby lobby_{kLobbySize};
  std::jthread acceptor_;
};

HttpServer::HttpServer(const std::string& address, int port, int threads, size_t max_body_bytes,
                       const Routes& routes, const Respond& respond, KeyOf key_of)
    : server_(std::make_unique<Server>(listen_on(address.empty() ? every_address() : address, port),
                                       threads, max_body_bytes, routes, respond,
                                       std::move(key_of))) {}

int HttpServer::port() const { return server_->port(); }

HttpServer::~HttpServer() = default;

}  // namespace rankrun::net
