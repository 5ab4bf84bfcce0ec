#include "common/net/connection.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <deque>

#include "common/base/error.h"

namespace rankrun::net {

struct Connection::State {
  EventLoop& loop;
  Fd fd;
  Reader reader;
  OnClose on_close;
  EventLoop::Handle watch;
  std::string received;
  std::deque<std::shared_ptr<const std::string>> unsent;
  size_t sent_of_first = 0;
  bool waits_to_write = false;

  void shut() {
    watch.reset();
    fd = Fd();
    unsent.clear();
  }

  void close(const std::string& why) {
    if (!fd) return;
    shut();
    on_close(why);
  }

  // A failed write is left for the next read to notice, so that send() never calls back.
  void write() {
    while (!unsent.empty()) {
      const auto rest = std::string_view(*unsent.front()).substr(sent_of_first);
      const ssize_t count = ::send(fd.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (count < 0 && errno == EAGAIN) break;
      sent_of_first += count;
      if (count < 0 || sent_of_first == unsent.front()->size()) {
        unsent.pop_front();
        sent_of_first = 0;
      }
    }
    if (waits_to_write == unsent.empty()) {
      waits_to_write = !unsent.empty();
      loop.want_writable(fd.get(), waits_to_write);
    }
  }

  // Reads one block. False if there was nothing to read.
  bool read() {
    std::array<char, 65536> block;
    const ssize_t count = ::read(fd.get(), block.data(), block.size());
    if (count > 0) {
      received.append(block.data(), count);
      deliver();
    } else if (count == 0 || errno != EAGAIN) {
      close(count == 0 ? "the connection closed" : errno_text());
    }
    return count > 0;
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
    : state_(std::make_shared<State>(loop, std::move(fd), std::move(reader), std::move(on_close))) {
  checked(::fcntl(state_->fd.get(), F_SETFL, O_NONBLOCK), "make a descriptor non-blocking");
  state_->watch = loop.watch(state_->fd.get(), [state = state_] {
    state->write();
    state->read();
  });
}

Connection::~Connection() { state_->shut(); }

void Connection::send(std::shared_ptr<const std::string> bytes) {
  if (!state_->fd) return;
  state_->unsent.push_back(std::move(bytes));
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

}  // namespace rankrun::net
