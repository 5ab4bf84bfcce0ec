#include "common/net/connection.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <optional>

#include "common/base/error.h"

namespace rankrun::net {

constexpr size_t kBlockBytes = 65536;
constexpr size_t kRecordBytes = 16384;  // The most in one of TLS.

// Bytes in pieces, which other queues may share.
class ByteQueue {
 public:
  bool empty() const { return pieces_.empty(); }
  std::string_view front() const { return std::string_view(*pieces_.front()).substr(taken_); }

  void push(std::shared_ptr<const std::string> piece) {
    if (!piece->empty()) pieces_.push_back(std::move(piece));
  }

  // At most all of front().
  void drop(size_t count) {
    taken_ += count;
    if (taken_ < pieces_.front()->size()) return;
    pieces_.pop_front();
    taken_ = 0;
  }

 private:
  std::deque<std::shared_ptr<const std::string>> pieces_;
  size_t taken_ = 0;
};

struct Connection::State {
  EventLoop& loop;
  Fd fd;
  std::unique_ptr<Cipher> cipher;
  Reader reader;
  OnClose on_close;
  EventLoop::Handle watch;
  std::string received;
  ByteQueue unencrypted;
  ByteQueue unsent;
  bool waits_to_write = false;
  std::string why_ended = "the connection closed";

  void shut() {
    watch.reset();
    fd = Fd();
    unencrypted = {};
    unsent = {};
  }

  void close(const std::string& why) {
    if (!fd) return;
    shut();
    on_close(why);
  }

  // A record at a time, so that what many connections share is not copied whole for each.
  void encrypt_more() {
    if (cipher->is_ready() && !unencrypted.empty()) {
      const std::string_view block = unencrypted.front().substr(0, kRecordBytes);
      cipher->encrypt(block);
      unencrypted.drop(block.size());
    }
    unsent.push(std::make_shared<const std::string>(cipher->take_output()));
  }

  // A failed write is left for the next read to notice, so that send() never calls back.
  void write() {
    while (true) {
      if (cipher && unsent.empty()) encrypt_more();
      if (unsent.empty()) break;
      const std::string_view rest = unsent.front();
      const ssize_t count = ::send(fd.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (count < 0 && errno == EAGAIN) break;
      if (count < 0 && errno != EPIPE) why_ended = errno_text();  // The kernel tells it only once.
      unsent.drop(count < 0 ? rest.size() : count);
    }
    if (waits_to_write == unsent.empty()) {
      waits_to_write = !unsent.empty();
      loop.want_writable(fd.get(), waits_to_write);
    }
  }

  // Reads one block. False if there was nothing to read.
  bool read() {
    std::array<char, kBlockBytes> block;
    const ssize_t count = ::read(fd.get(), block.data(), block.size());
    if (count > 0 && cipher) {
      decrypt({block.data(), static_cast<size_t>(count)});
    } else if (count > 0) {
      received.append(block.data(), count);
      deliver();
    } else if (count == 0 || errno != EAGAIN) {
      close(count == 0 ? why_ended : errno_text());
    }
    return count > 0;
  }

  void decrypt(std::string_view arrived) {
    std::optional<std::string> fault;
    try {
      cipher->decrypt(arrived, received);
    } catch (const Error& error) {
      fault = error.what();
    }
    write();  // The handshake's next step, or why it has failed.
    deliver();
    if (fault) close(*fault);
  }

  void deliver() {
    std::string_view rest = received;
    try {
      for (size_t before = 0; fd && !rest.empty() && rest.size() != before;) {
        before = rest.size();
        reader(rest);
      }
    } catch (const std::exception& error) {
      close(error.what());
    }
    received.erase(0, received.size() - rest.size());
  }
};

Connection::Connection(EventLoop& loop, Fd fd, Reader reader, OnClose on_close)
    : Connection(loop, std::move(fd), nullptr, std::move(reader), std::move(on_close)) {}

Connection::Connection(EventLoop& loop, Fd fd, std::unique_ptr<Cipher> cipher, Reader reader,
                       OnClose on_close)
    : state_(std::make_shared<State>(loop, std::move(fd), std::move(cipher), std::move(reader),
                                     std::move(on_close))) {
  checked(::fcntl(state_->fd.get(), F_SETFL, O_NONBLOCK), "make a descriptor non-blocking");
  state_->watch = loop.watch(state_->fd.get(), [state = state_] {
    state->write();
    state->read();
  });
  state_->write();
}

Connection::~Connection() { state_->shut(); }

void Connection::send(std::shared_ptr<const std::string> bytes) {
  if (!state_->fd) return;
  (state_->cipher ? state_->unencrypted : state_->unsent).push(std::move(bytes));
  state_->write();
}

void Connection::send(std::string bytes) {
  send(std::make_shared<const std::string>(std::move(bytes)));
}

void Connection::drain() {
  // More than a pipe holds, and an end even if the peer keeps writing.
  constexpr int kMostBlocks = 64;
  const std::shared_ptr<State> state = state_;
  for (int blocks = 0; blocks < kMostBlocks && state->fd && state->read();) ++blocks;
}

const std::string& Connection::identity() const { return state_->cipher->identity(); }

}  // namespace rankrun::net
