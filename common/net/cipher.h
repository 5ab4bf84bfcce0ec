#pragma once

#include <string>
#include <string_view>

namespace rankrun::net {

// One end of an encrypted stream, as tls.h makes it. It does no I/O: its owner carries the bytes.
// It is for one thread at a time.
class Cipher {
 public:
  virtual ~Cipher() = default;

  // Takes bytes from the peer, and appends what they complete to `plain`. Throws AccessDenied if
  // the server refuses this client's key, and SystemError if the stream ends in any other way.
  virtual void decrypt(std::string_view arrived, std::string& plain) = 0;

  // Whether both ends have proved that they have the key, and the stream has not ended.
  virtual bool is_ready() const = 0;

  // It must be ready.
  virtual void encrypt(std::string_view plain) = 0;

  // The client's. It is proved once any plain text has arrived.
  virtual const std::string& identity() const = 0;

  // What is now to be sent. Any other call may add to it, one that throws too.
  virtual std::string take_output() = 0;
};

}  // namespace rankrun::net
