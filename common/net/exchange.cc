#include "common/net/exchange.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

namespace rankrun::net {
namespace {

using namespace std::chrono_literals;

constexpr Patience kRoundTripTime = 1s;

// Whether the event came in time. The wait is taken off `left`.
bool await(int socket, short event, Patience& left) {
  const auto start = std::chrono::steady_clock::now();
  pollfd watched{socket, event};
  const int milliseconds = static_cast<int>(std::max(left, Patience()) / 1ms);
  const bool is_ready = TEMP_FAILURE_RETRY(::poll(&watched, 1, milliseconds)) > 0;
  left -= std::chrono::steady_clock::now() - start;
  return is_ready;
}

}  // namespace

bool Lobby::await_bytes(int socket, Patience& left) {
  std::unique_lock lock(mutex_);
  sockets_.push_back(socket);
  make_room();
  lock.unlock();
  const bool is_ready = await(socket, POLLIN, left);
  lock.lock();
  sockets_.remove(socket);
  return is_ready;
}

void Lobby::close() {
  const std::lock_guard lock(mutex_);
  size_ = 0;
  make_room();
}

void Lobby::make_room() {
  for (; sockets_.size() > size_; sockets_.pop_front()) {
    // One whose bytes have come is only waiting for a CPU.
    Patience none{};
    if (!await(sockets_.front(), POLLIN, none)) ::shutdown(sockets_.front(), SHUT_RD);
  }
}

Exchange::Exchange(int socket, Allowance allowance, Cipher* cipher, Lobby* lobby)
    : socket_(socket),
      left_(allowance),
      cipher_(cipher),
      lobby_(lobby),
      unsent_(cipher != nullptr ? cipher->take_output() : "") {}

bool Exchange::shake_hands() {
  if (lobby_ != nullptr && !answer_hello()) return false;
  while (!cipher_->is_ready()) {
    if (receive() <= 0) return false;
  }
  return true;
}

// A caller that shows the key gets a round trip outside the lobby, or many such would push each
// other out. No longer than that, since its hello may be a recording.
bool Exchange::answer_hello() {
  while (unsent_.empty()) {
    if (receive() <= 0) return false;
  }
  if (fault_ || !flush()) return false;
  Patience grace = kRoundTripTime;
  await(socket_, POLLIN, grace);
  left_.to_read -= kRoundTripTime - grace;
  return true;
}

ssize_t Exchange::read(char* into, size_t size) {
  while (unread_.empty()) {
    if (const ssize_t count = receive(); count <= 0) return count;
  }
  const size_t count = unread_.copy(into, size);
  unread_.remove_prefix(count);
  return static_cast<ssize_t>(count);
}

ssize_t Exchange::write(std::string_view bytes) {
  if (lobby_ != nullptr) left_.to_read = {};
  if (cipher_ == nullptr) {
    unsent_ += bytes;
  } else if (cipher_->is_ready()) {
    cipher_->encrypt(bytes);
    unsent_ += cipher_->take_output();
  } else {
    return -1;
  }
  return std::ssize(bytes);
}

bool Exchange::flush() {
  const std::string bytes = std::exchange(unsent_, {});
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t count = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && (errno != EAGAIN || !await(socket_, POLLOUT, left_.to_write))) return false;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

// Replaces what is unread, and returns as recv() does.
ssize_t Exchange::receive() {
  if (!flush() || fault_ || left_.bytes_to_read == 0) return -1;
  const bool has_come = lobby_ != nullptr ? lobby_->await_bytes(socket_, left_.to_read)
                                          : await(socket_, POLLIN, left_.to_read);
  const size_t most = std::min(block_.size(), left_.bytes_to_read);
  const ssize_t count = has_come ? ::recv(socket_, block_.data(), most, 0) : -1;
  if (count <= 0) return count;
  left_.bytes_to_read -= count;
  unread_ = {block_.data(), static_cast<size_t>(count)};
  if (cipher_ == nullptr) return count;
  decrypted_.clear();
  try {
    cipher_->decrypt(unread_, decrypted_);
  } catch (const Error& error) {
    fault_ = error;
  }
  unread_ = decrypted_;
  unsent_ = cipher_->take_output();
  return count;
}

}  // namespace rankrun::net
