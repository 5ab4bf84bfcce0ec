#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace rankrun::inline base {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// The ends for reading and for writing. They close on exec.
std::pair<Fd, Fd> make_pipe();

// A file with no name, which is gone with its last descriptor.
Fd memory_file(std::string_view text);

// Writes every byte to a blocking descriptor. False, with errno set, if that fails.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

// A whole file or pipe. Throws SystemError, naming the path, if it cannot be read or holds more
// than `limit` bytes.
std::string read_file(const std::string& path, size_t limit);

}  // namespace rankrun::inline base
