#include "common/base/fd.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "common/base/error.h"

namespace rankrun::inline base {

Fd& Fd::operator=(Fd&& other) noexcept {
  const Fd previous(std::exchange(fd_, other.release()));
  return *this;
}

Fd::~Fd() {
  if (fd_ >= 0) ::close(fd_);
}

std::pair<Fd, Fd> make_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd memory_file(std::string_view text) {
  Fd file(checked(::memfd_create("rankrun", MFD_CLOEXEC), "create a file in memory"));
  if (!write_all(file.get(), text)) checked(-1, "write a file in memory");
  return file;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

std::string read_file(const std::string& path, size_t limit) {
  const std::string action = "read " + path;
  const Fd file(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), action));
  std::string text;
  std::array<char, 65536> block;
  while (const ssize_t count =
             checked(TEMP_FAILURE_RETRY(::read(file.get(), block.data(), block.size())), action)) {
    text.append(block.data(), count);
    if (text.size() > limit) {
      throw Error(Reason::SystemError, "{} is larger than the limit of {} bytes", path, limit);
    }
  }
  return text;
}

}  // namespace rankrun::inline base
