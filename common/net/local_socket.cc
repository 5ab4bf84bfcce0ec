#include "common/net/local_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/error.h"

namespace rankrun::net {
namespace {

sockaddr_un address_named(std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return address;
}

sockaddr_un address_in(const Fd& folder) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to_n(address.sun_path, sizeof address.sun_path - 1, "/proc/self/fd/{}/socket",
                   folder.get());
  return address;
}

Fd listen_at(const sockaddr_un& address, std::string_view name) {
  Fd socket(
      checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a socket"));
  const std::string action = fmt::format("listen on the socket {}", name);
  checked(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          action);
  checked(::listen(socket.get(), SOMAXCONN), action);
  return socket;
}

}  // namespace

Fd listen_locally(std::string_view name) { return listen_at(address_named(name), name); }

Fd listen_in(const std::string& folder) {
  const Fd place(checked(::open(folder.c_str(), O_PATH | O_CLOEXEC), "open " + folder));
  return listen_at(address_in(place), "in " + folder);
}

Fd connect_in(const char* folder) {
  const Fd place(::open(folder, O_PATH | O_CLOEXEC));
  const sockaddr_un address = address_in(place);
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto* any = reinterpret_cast<const sockaddr*>(&address);
  return TEMP_FAILURE_RETRY(::connect(socket.get(), any, sizeof address)) < 0 ? Fd()
                                                                              : std::move(socket);
}

Fd connect_locally(std::string_view name, std::chrono::seconds patience) {
  Fd socket(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"));
  const timeval limit{.tv_sec = patience.count()};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit);
  }
  const sockaddr_un address = address_named(name);
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0)
    return {};
  return socket;
}

}  // namespace rankrun::net
