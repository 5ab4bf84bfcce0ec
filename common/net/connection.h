#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/fd.h"
#include "common/net/cipher.h"
#include "common/net/event_loop.h"

namespace rankrun::net {

// A socket or pipe on an event loop. It never blocks, and it may be destroyed in its own callbacks.
class Connection {
 public:
  // Takes one unit off the front of the bytes that have arrived, or leaves them if it needs more.
  // If it throws, the connection closes.
  using Reader = std::function<void(std::string_view& bytes)>;

  // Called once, with the cause, unless the connection is destroyed first.
  using OnClose = std::function<void(const std::string& why)>;

  Connection(EventLoop& loop, Fd fd, Reader reader, OnClose on_close);

  // An encrypted socket. Nothing is read or sent until both ends have proved themselves.
  Connection(EventLoop& loop, Fd fd, std::unique_ptr<Cipher> cipher, Reader reader,
             OnClose on_close);

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Queue bytes for a socket. They are dropped if it is closed. Many connections can share them.
  void send(std::shared_ptr<const std::string> bytes);
  void send(std::string bytes);

  // Reads what has arrived, without waiting for the loop.
  void drain();

  // Who the client of an encrypted socket has proved to be. Only for once the reader is called.
  const std::string& identity() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace rankrun::net
