#include "common/net/http.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/net/socket.h"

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

constexpr Patience kRequestTime = 10s;
constexpr Patience kResponseTime = 1s;
constexpr size_t kMostHeadBytes =
    (CPPHTTPLIB_HEADER_MAX_COUNT + 1UZ) * CPPHTTPLIB_HEADER_MAX_LENGTH;
constexpr int kMostConnections = 256;  // Any more wait in the kernel's queue.
constexpr size_t kMostArriving = 128;  // Of those, the ones whose request is not whole yet.

Headers headers_of(const httplib::Headers& all) {
  Headers headers;
  for (const auto& [name, value] : all) headers.emplace(lower(name), value);
  return headers;
}

// A socket for IPv6 takes IPv4 too, but a kernel may be without IPv6.
std::string every_address() { return Fd(::socket(AF_INET6, SOCK_STREAM, 0)) ? "::" : "0.0.0.0"; }

// A socket with limits for the whole exchange. The library has them only for each read and write.
class Caller final : public httplib::Stream {
 public:
  Caller(Fd socket, size_t most_bytes) : socket_(std::move(socket)), bytes_left_(most_bytes) {}

  ssize_t read(char* into, size_t size) override {
    if (unread_.empty()) {
      if (bytes_left_ == 0 || !await(POLLIN, for_request_)) return -1;
      const ssize_t count =
          ::recv(socket(), block_.data(), std::min(block_.size(), bytes_left_), 0);
      if (count <= 0) return count;
      unread_ = {block_.data(), static_cast<size_t>(count)};
      bytes_left_ -= count;
    }
    const size_t count = unread_.copy(into, size);
    unread_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* bytes, size_t size) override {
    return await(POLLOUT, for_response_) ? ::send(socket(), bytes, size, MSG_NOSIGNAL) : -1;
  }

  bool is_readable() const override { return !unread_.empty(); }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_.get(); }
  time_t duration() const override { return 0; }

 private:
  bool await(short event, Patience& left) const {
    const auto start = std::chrono::steady_clock::now();
    pollfd watched{socket(), event};
    const int milliseconds = static_cast<int>(std::max(left, Patience()) / 1ms);
    const bool is_ready = TEMP_FAILURE_RETRY(::poll(&watched, 1, milliseconds)) > 0;
    left -= std::chrono::steady_clock::now() - start;
    return is_ready;
  }

  const Fd socket_;
  size_t bytes_left_;
  Patience for_request_ = kRequestTime;
  Patience for_response_ = kResponseTime;
  std::array<char, 4096> block_{};
  std::string_view unread_;
};

}  // namespace

Response post(const std::string& endpoint, const Request& request) {
  httplib::Client client("http://" + endpoint);
  client.set_tcp_nodelay(true);
  client.set_connection_timeout(2s);
  client.set_read_timeout(15s);
  const httplib::Headers headers(request.headers.begin(), request.headers.end());
  const auto result = client.Post(request.path, headers, request.body, "application/json");
  if (!result) throw Error(Reason::SystemError, "{}", httplib::to_string(result.error()));
  return {.status = result->status, .body = result->body, .headers = headers_of(result->headers)};
}

// The library parses, routes and answers. Its own loop would end at the first connection that
// cannot be accepted, and its pool can leave one queued behind another that says nothing.
class HttpServer::Server final : private httplib::Server {
 public:
  Server(Listener listener, int threads, size_t max_body_bytes, const Routes& routes,
         const Respond& respond)
      : listener_(std::move(listener)),
        most_bytes_(kMostHeadBytes + max_body_bytes),
        turns_(threads) {
    set_payload_max_length(max_body_bytes);
    const auto answer = [this, respond](const httplib::Request& in, httplib::Response& out) {
      stop_reading();
      const Slots::Held turn(turns_);
      const Response response = respond({in.path, in.body, headers_of(in.headers)});
      out.status = response.status;
      out.headers.insert(response.headers.begin(), response.headers.end());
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
                 slot = std::make_unique<Slots::Held>(connections_)]() mutable {
      serve(std::move(socket));
    }).detach();
  } catch (const std::exception&) {  // Descriptors or threads are short for now.
    std::this_thread::sleep_for(1ms);
  }

  void serve(Fd socket) {
    Caller caller(std::move(socket), most_bytes_);
    {
      const std::lock_guard lock(mutex_);
      arriving_.emplace_back(std::this_thread::get_id(), caller.socket());
      make_room();
    }
    bool is_closed = false;
    process_request(caller, "", 0, "", 0, /*close_connection=*/true, is_closed, nullptr);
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
  const size_t most_bytes_;
  Slots connections_{kMostConnections};
  Slots turns_;
  std::mutex mutex_;
  std::list<Arrival> arriving_;  // Oldest first.
  size_t most_arriving_ = kMostArriving;
  std::jthread acceptor_;
};

HttpServer::HttpServer(const std::string& address, int port, int threads, size_t max_body_bytes,
                       const Routes& routes, const Respond& respond)
    : server_(std::make_unique<Server>(listen_on(address.empty() ? every_address() : address, port),
                                       threads, max_body_bytes, routes, respond)) {}

int HttpServer::port() const { return server_->port(); }

HttpServer::~HttpServer() = default;

}  // namespace rankrun::net
