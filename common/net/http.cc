#include "common/net/http.h"

#include <openssl/crypto.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "common/base/error.h"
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

using Patience = std::chrono::steady_clock::duration;

constexpr size_t kMostHeadBytes =
    (CPPHTTPLIB_HEADER_MAX_COUNT + 1UZ) * CPPHTTPLIB_HEADER_MAX_LENGTH;
constexpr int kMostConnections = 256;  // Any more wait in the kernel's queue.
constexpr size_t kMostArriving = 128;  // Of those, the ones whose request is not whole yet.

// A socket for IPv6 takes IPv4 too, but a kernel may be without IPv6.
std::string every_address() { return Fd(::socket(AF_INET6, SOCK_STREAM, 0)) ? "::" : "0.0.0.0"; }

// For the whole exchange. The library has them only for each read and write.
struct Allowance {
  Patience to_read;
  Patience to_write;
  size_t bytes_to_read = SIZE_MAX;
};

// A socket with an allowance, encrypted if it has a cipher.
class Exchange final : public httplib::Stream {
 public:
  Exchange(int socket, Allowance allowance, Cipher* cipher)
      : socket_(socket), left_(allowance), cipher_(cipher) {}

  // Why the cipher has ended the exchange, if it has.
  const std::optional<rankrun::Error>& fault() const { return fault_; }

  // False if the peer has not proved itself.
  bool shake_hands() {
    bool is_open = send(cipher_->take_output());
    while (is_open && !cipher_->is_ready()) is_open = receive() > 0;
    return is_open;
  }

  ssize_t read(char* into, size_t size) override {
    while (unread_.empty()) {
      if (const ssize_t count = receive(); count <= 0) return count;
    }
    const size_t count = unread_.copy(into, size);
    unread_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* bytes, size_t size) override {
    if (cipher_ != nullptr) {
      if (!cipher_->is_ready()) return -1;
      cipher_->encrypt({bytes, size});
    }
    const bool is_sent = cipher_ != nullptr ? send(cipher_->take_output()) : send({bytes, size});
    return is_sent ? static_cast<ssize_t>(size) : -1;
  }

  bool is_readable() const override { return !unread_.empty(); }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }
  time_t duration() const override { return 0; }

 private:
  // Replaces what is unread. Returns as recv() does.
  ssize_t receive() {
    if (fault_ || left_.bytes_to_read == 0 || !await(POLLIN, left_.to_read)) return -1;
    const ssize_t count =
        ::recv(socket_, block_.data(), std::min(block_.size(), left_.bytes_to_read), 0);
    if (count <= 0) return count;
    left_.bytes_to_read -= count;
    unread_ = {block_.data(), static_cast<size_t>(count)};
    if (cipher_ == nullptr) return count;
    decrypted_.clear();
    try {
      cipher_->decrypt(unread_, decrypted_);
    } catch (const rankrun::Error& error) {
      fault_ = error;
    }
    unread_ = decrypted_;
    return send(cipher_->take_output()) ? count : -1;
  }

  bool send(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count =
          ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (count < 0 && (errno != EAGAIN || !await(POLLOUT, left_.to_write))) return false;
      bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
    return true;
  }

  bool await(short event, Patience& left) const {
    const auto start = std::chrono::steady_clock::now();
    pollfd watched{socket(), event};
    const int milliseconds = static_cast<int>(std::max(left, Patience()) / 1ms);
    const bool is_ready = TEMP_FAILURE_RETRY(::poll(&watched, 1, milliseconds)) > 0;
    left -= std::chrono::steady_clock::now() - start;
    return is_ready;
  }

  const int socket_;
  Allowance left_;
  Cipher* const cipher_;
  std::optional<rankrun::Error> fault_;
  std::array<char, 4096> block_{};
  std::string decrypted_;
  std::string_view unread_;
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
    const bool has_met = exchange.shake_hands();
    if (has_met && ask(exchange)) return true;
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
      stop_reading();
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
    {
      const std::lock_guard lock(mutex_);
      most_arriving_ = 0;
      make_room();
    }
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

  void serve(const Fd& socket) {
    {
      const std::lock_guard lock(mutex_);
      arriving_.emplace_back(std::this_thread::get_id(), socket.get());
      make_room();
    }
    try {
      const std::unique_ptr<Cipher> cipher = key_of_ ? tls_server(key_of_) : nullptr;
      Exchange exchange(socket.get(), {10s, 1s, most_bytes_}, cipher.get());
      bool is_closed = false;
      if (!cipher || exchange.shake_hands()) {
        process_request(exchange, /*remote_addr=*/cipher ? cipher->identity() : "", 0, "", 0,
                        /*close_connection=*/true, is_closed, nullptr);
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): memory is short for now.
    }
    stop_reading();
  }

  void make_room() {
    for (; arriving_.size() > most_arriving_; arriving_.pop_front()) {
      ::shutdown(arriving_.front().second, SHUT_RD);  // What has arrived can still be read.
    }
  }

  // After its answer, the library would wait for the end of a body that has no stated length.
  void stop_reading() {
    const std::lock_guard lock(mutex_);
    const auto own = std::ranges::find(arriving_, std::this_thread::get_id(), &Arrival::first);
    if (own == arriving_.end()) return;
    ::shutdown(own->second, SHUT_RD);
    arriving_.erase(own);
  }

  using Arrival = std::pair<std::thread::id, socket_t>;

  const Listener listener_;
  const KeyOf key_of_;
  const size_t most_bytes_;
  Slots connections_{kMostConnections};
  Slots turns_;
  std::mutex mutex_;
  std::list<Arrival> arriving_;  // Oldest first.
  size_t most_arriving_ = kMostArriving;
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
