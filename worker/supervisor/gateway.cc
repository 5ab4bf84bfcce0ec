#include "worker/supervisor/gateway.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include <nlohmann/json.hpp>

#include "common/api/json.h"
#include "common/base/crypto.h"
#include "common/base/error.h"
#include "common/net/local_socket.h"
#include "common/net/tls.h"
#include "data/storage/client/client.h"

namespace rankrun::worker::supervisor {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kSilenceTime = 20s;
constexpr auto kGreetingTime = 10s;
constexpr size_t kLongestLine = 1024;
constexpr size_t kBlockBytes = 256 << 10;
constexpr size_t kMostCallers = 4096;
constexpr std::pair kControl(-1, -1);

template <size_t kCount>
bool await(std::array<pollfd, kCount>& watched, int milliseconds) {
  return checked(TEMP_FAILURE_RETRY(::poll(watched.data(), kCount, milliseconds)), "poll") > 0;
}

std::string_view read_some(const Fd& from, std::string& block) {
  const ssize_t count = TEMP_FAILURE_RETRY(::read(from.get(), block.data(), block.size()));
  if (count <= 0) throw Error(Reason::SystemError, "the connection closed");
  return {block.data(), static_cast<size_t>(count)};
}

void write_whole(const Fd& to, std::string_view bytes) {
  if (!write_all(to.get(), bytes)) throw Error(Reason::SystemError, "the connection closed");
}

}  // namespace

// While it lives, the gateway's end wakes whoever waits in this socket.
class Gateway::Shutter {
 public:
  Shutter(Gateway& gateway, const Fd& socket) : gateway_(gateway), socket_(socket.get()) {
    const std::scoped_lock lock(gateway_.mutex_);
    gateway_.open_.insert(socket_);
    if (gateway_.is_ending_) ::shutdown(socket_, SHUT_RDWR);
  }
  Shutter(const Shutter&) = delete;
  Shutter& operator=(const Shutter&) = delete;

  ~Shutter() {
    const std::scoped_lock lock(gateway_.mutex_);
    gateway_.open_.erase(socket_);
  }

 private:
  Gateway& gateway_;
  const int socket_;
};

Gateway::Gateway(const net::Listener& listener, std::string token, std::string secret_digest,
                 std::function<void()> on_abandoned)
    : listener_(listener),
      token_(std::move(token)),
      secret_digest_(std::move(secret_digest)),
      on_abandoned_(std::move(on_abandoned)),
      link_(net::socket_pair(SOCK_SEQPACKET)),
      for_processes_(net::listen_locally(storage::kClientSocket)) {
  std::tie(control_, streams_[kControl]) = net::socket_pair(SOCK_STREAM);
  // A client that reads nothing for this long has gone too.
  const timeval limit{.tv_sec = kSilenceTime.count()};
  ::setsockopt(control_.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  thread_ = std::jthread([this] { serve(); });
}

Gateway::~Gateway() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
    for (const int socket : open_) ::shutdown(socket, SHUT_RDWR);
  }
  thread_.join();
  callers_.clear();
}

void Gateway::serve() {
  try {
    const Shutter link(*this, link_.second);
    const Shutter control(*this, control_);
    std::array<pollfd, 3> watched{
        {{link_.second.get(), POLLIN}, {control_.get(), POLLIN}, {listener_.socket.get(), POLLIN}}};
    for (auto heard = Clock::now(); !on_abandoned_ || Clock::now() - heard < kSilenceTime;) {
      await(watched, 1000);
      if (watched[1].revents != 0 && take_orders()) heard = Clock::now();
      // A rank's stream is here before its client can know to ask for it.
      if (watched[0].revents != 0) {
        take_packet();
      } else if (watched[2].revents != 0) {
        admit(net::accept_from(listener_));
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): either end has closed.
  }
  ::shutdown(link_.second.get(), SHUT_RD);  // Or the supervisor could wait to send.
  const std::scoped_lock lock(mutex_);
  if (on_abandoned_ && !is_ending_) on_abandoned_();
}

void Gateway::take_packet() {
  std::vector<Fd> descriptors;
  const std::string packet = net::receive_packet(link_.second.get(), descriptors).value();
  if (descriptors.empty()) return write_whole(control_, packet + '\n');
  const Json label = Json::parse(packet);
  const std::scoped_lock lock(mutex_);
  streams_[{label.at("group"), label.at("rank")}] = std::move(descriptors.front());
}

bool Gateway::take_orders() {
  std::string block(kLongestLine, '\0');
  unread_orders_ += read_some(control_, block);
  bool has_line = false;
  for (size_t end = 0; (end = unread_orders_.find('\n')) != std::string::npos; has_line = true) {
    if (end == 0) write_whole(control_, "\n");
    if (end > 0) net::send_packet(link_.second.get(), unread_orders_.substr(0, end));
    unread_orders_.erase(0, end + 1);
  }
  if (unread_orders_.size() > kLongestLine) throw Error(Reason::SystemError, "an order is long");
  return has_line;
}

void Gateway::admit(Fd socket) {
  const std::scoped_lock lock(mutex_);
  callers_.remove_if([](const Caller& caller) { return caller.has_ended; });
  if (!socket || callers_.size() == kMostCallers) return;
  Caller& caller = callers_.emplace_back();
  caller.thread = std::jthread([this, &caller, socket = std::move(socket)]() mutable {
    carry(std::move(socket));
    const std::scoped_lock ending(mutex_);
    caller.has_ended = true;
  });
}

// A rank and its client take turns, so a write that waits holds up nothing else.
void Gateway::carry(Fd socket) try {
  const Shutter outer(*this, socket);
  ::fcntl(socket.get(), F_SETFL, 0);
  const std::unique_ptr<net::Cipher> cipher = net::tls_certified_server(token_);
  std::string block(kBlockBytes, '\0');
  std::string plain;
  const auto decrypt = [&] {
    cipher->decrypt(read_some(socket, block), plain);
    write_whole(socket, cipher->take_output());
  };

  for (const auto deadline = Clock::now() + kGreetingTime; !plain.contains('\n');) {
    if (Clock::now() > deadline || plain.size() > kLongestLine) return;
    std::array<pollfd, 1> caller{{{socket.get(), POLLIN}}};
    if (await(caller, 1000)) decrypt();
  }
  const Fd stream = stream_for(plain.substr(0, plain.find('\n')), socket);
  if (!stream) return;
  const Shutter inner(*this, stream);
  plain.erase(0, plain.find('\n') + 1);

  std::array<pollfd, 2> watched{{{socket.get(), POLLIN}, {stream.get(), POLLIN}}};
  while (true) {
    write_whole(stream, plain);
    plain.clear();
    await(watched, -1);
    if (watched[0].revents != 0) decrypt();
    if (watched[1].revents == 0) continue;
    cipher->encrypt(read_some(stream, block));
    write_whole(socket, cipher->take_output());
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): either end has closed.
}

Fd Gateway::stream_for(const std::string& line, const Fd& caller) {
  const Json wanted = Json::parse(line);
  if (sha256(wanted.at("secret").get<std::string>()) != secret_digest_) return {};
  if (wanted.value("files", false)) return next_process(caller);
  const std::scoped_lock lock(mutex_);
  auto found = streams_.extract({wanted.value("group", -1), wanted.value("rank", -1)});
  return found ? std::move(found.mapped()) : Fd();
}

// The caller says nothing until it is asked, so anything from it is its end.
Fd Gateway::next_process(const Fd& caller) const {
  std::array<pollfd, 2> watched{{{caller.get(), POLLIN}, {for_processes_.get(), POLLIN}}};
  while (await(watched, -1) && watched[0].revents == 0) {
    if (Fd process{::accept4(for_processes_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) return process;
  }
  return {};
}

}  // namespace rankrun::worker::supervisor
