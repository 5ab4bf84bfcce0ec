#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.h"
#include "common/net/cipher.h"

// One request and its answer on a socket, for a thread that may block.
namespace rankrun::net {

using Patience = std::chrono::steady_clock::duration;

// The callers that a server's threads are waiting for. Beyond its size, a new one pushes out the
// oldest.
class Lobby {
 public:
  explicit Lobby(size_t size) : size_(size) {}

  // Whether the socket has become readable. The wait is taken off `left`.
  bool await_bytes(int socket, Patience& left);

  // Pushes out all, now and later.
  void close();

 private:
  void make_room();

  std::mutex mutex_;
  std::list<int> sockets_;  // Oldest first.
  size_t size_;
};

// For a whole exchange.
struct Allowance {
  Patience to_read;
  Patience to_write;
  size_t bytes_to_read = SIZE_MAX;
};

// One end. It owns nothing that it is given.
class Exchange {
 public:
  // With no cipher it is in plain text. A server's end has a lobby, and a client's none.
  Exchange(int socket, Allowance allowance, Cipher* cipher, Lobby* lobby = nullptr);

  // The first step, with a cipher. False if the peer has not proved itself.
  bool shake_hands();

  // These return as the system calls do. What is written is sent before the next wait for the peer,
  // or by flush(). A server that has begun to answer waits for nothing more.
  ssize_t read(char* into, size_t size);
  ssize_t write(std::string_view bytes);
  bool flush();

  bool has_unread() const { return !unread_.empty(); }
  int socket() const { return socket_; }

  // Why the cipher has ended the exchange, if it has.
  const std::optional<Error>& fault() const { return fault_; }

 private:
  bool answer_hello();
  ssize_t receive();

  const int socket_;
  Allowance left_;
  Cipher* const cipher_;
  Lobby* const lobby_;
  std::optional<Error> fault_;
  std::array<char, 4096> block_{};
  std::string decrypted_;
  std::string_view unread_;
  std::string unsent_;
};

}  // namespace rankrun::net
