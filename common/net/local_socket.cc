#include "common/net/local_socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "common/base/error.h"

namespace rankrun::net {
namespace {

sockaddr_un address_named(std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return address;
}

}  // namespace

Fd listen_locally(std::string_view name) {
  Fd socket(
      checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a socket"));
  const sockaddr_un address = address_named(name);
  const std::string action = fmt::format("listen on the socket {}", name);
  checked(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          action);
  checked(::listen(socket.get(), SOMAXCONN), action);
  return socket;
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
