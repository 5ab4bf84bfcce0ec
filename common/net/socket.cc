#include "common/net/socket.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "common/base/error.h"
#include "common/base/meters.h"
#include "common/base/text.h"

namespace rankrun::net {
namespace {

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

// A peer whose machine says nothing for this long is taken for lost. The kernel answers for a
// process that is merely busy.
constexpr int kSilenceSeconds = 30;

using Address = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

Address parse_address(const std::string& host, const std::string& port,
                      int flags = AI_NUMERICHOST) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), port.c_str(), &hints, &found) != 0) {
    throw Error(Reason::SystemError, "\"{}\" port \"{}\" is not an IP address", host, port);
  }
  return {found, ::freeaddrinfo};
}

void set_option(const Fd& socket, int level, int option, int value) {
  checked(::setsockopt(socket.get(), level, option, &value, sizeof value), "set a socket option");
}

// Accepted connections inherit these options from their listener.
Fd tcp_socket(const addrinfo& address) {
  Fd socket(checked(::socket(address.ai_family, SOCK_STREAM | kSocketFlags, 0), "open a socket"));
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, kSilenceSeconds / 3);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, kSilenceSeconds / 6);
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, kSilenceSeconds * 1000);
  return socket;
}

int bind_port(const Fd& socket, addrinfo& local, const std::string& address) {
  checked(::bind(socket.get(), local.ai_addr, local.ai_addrlen), "listen on " + address);
  checked(::getsockname(socket.get(), local.ai_addr, &local.ai_addrlen), "listen on " + address);
  // The port is at the same place in both families' addresses.
  return ntohs(reinterpret_cast<sockaddr_in*>(local.ai_addr)->sin_port);
}

std::pair<uint64_t, uint64_t> identity_of_descriptor(const Fd& descriptor) {
  struct stat status{};
  ::fstat(descriptor.get(), &status);
  return {status.st_dev, status.st_ino};
}

constexpr size_t kMostDescriptors = 4;

// As sendmsg and recvmsg take it.
struct Packet {
  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

Listener listen_on(const std::string& address, int port) {
  const Address local = parse_address(address, std::to_string(port), 0);  // Or a host's name.
  Fd socket = tcp_socket(*local);
  if (port != 0) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (local->ai_family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  const std::string place = port == 0 ? address : fmt::format("{} port {}", address, port);
  port = bind_port(socket, *local, place);
  checked(::listen(socket.get(), 4096),
          "listen on " + place);  // All of a job's pods may call at once.
  return {std::move(socket), endpoint_of(address, std::to_string(port)), port};
}

std::pair<Fd, int> reserve_port(const std::string& address) {
  const Address local = parse_address(address, "0");
  Fd socket = tcp_socket(*local);
  const int port = bind_port(socket, *local, address);
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  return {std::move(socket), port};
}

std::string interface_with(const std::string& address) {
  ifaddrs* first = nullptr;
  checked(::getifaddrs(&first), "list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, ::freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (each->ifa_addr != nullptr &&
        ::getnameinfo(each->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                      NI_NUMERICHOST) == 0 &&
        address == text.data()) {
      return each->ifa_name;
    }
  }
  return "";
}

Fd accept_from(const Listener& listener) {
  Fd socket(::accept4(listener.socket.get(), nullptr, nullptr, kSocketFlags));
  if (!socket && (errno == EMFILE || errno == ENFILE)) checked(-1, "accept a pod's connection");
  return socket;
}

std::pair<std::string, std::string> split_endpoint(const std::string& endpoint) {
  const size_t colon = endpoint.rfind(':');
  std::string host = endpoint.substr(0, colon);
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  return {host, endpoint.substr(colon + 1)};
}

Fd connect_to(const std::string& endpoint) {
  const auto [host, port] = split_endpoint(endpoint);
  const Address remote = parse_address(host, port);
  Fd socket = tcp_socket(*remote);
  if (::connect(socket.get(), remote->ai_addr, remote->ai_addrlen) < 0 && errno != EINPROGRESS) {
    checked(-1, "connect to " + endpoint);
  }
  return socket;
}

void knock(const std::string& address, int port) {
  const Address remote = parse_address(address, std::to_string(port));
  const Fd socket(::socket(remote->ai_family, SOCK_DGRAM | kSocketFlags, 0));
  ::sendto(socket.get(), nullptr, 0, 0, remote->ai_addr, remote->ai_addrlen);
}

Fd await_knocks(const std::string& address, int port) {
  const Address local = parse_address(address, std::to_string(port));
  Fd socket(checked(::socket(local->ai_family, SOCK_DGRAM | kSocketFlags, 0), "open a socket"));
  bind_port(socket, *local, fmt::format("{} port {}", address, port));
  return socket;
}

std::pair<Fd, Fd> socket_pair(int type) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

void send_packet(int socket, std::string_view bytes, std::span<const int> descriptors) {
  Packet packet{{const_cast<char*>(bytes.data()), bytes.size()}};
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  *rights = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
  std::ranges::copy(descriptors, reinterpret_cast<int*>(CMSG_DATA(rights)));
  packet.header.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
  TEMP_FAILURE_RETRY(::sendmsg(socket, &packet.header, MSG_NOSIGNAL));
}

std::optional<std::string> receive_packet(int socket, std::vector<Fd>& descriptors) {
  const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC));
  if (size <= 0) return std::nullopt;
  std::string bytes(size, '\0');
  Packet packet{{bytes.data(), bytes.size()}};
  if (TEMP_FAILURE_RETRY(::recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC)) <= 0) {
    return std::nullopt;
  }
  if (cmsghdr* rights = CMSG_FIRSTHDR(&packet.header)) {
    const size_t count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (const int fd : std::span(reinterpret_cast<int*>(CMSG_DATA(rights)), count)) {
      descriptors.emplace_back(fd);
    }
  }
  return bytes;
}

Channel::Channel(Fd socket, const char* peer)
    : socket_(std::move(socket)), peer_(peer), identity_(identity_of_descriptor(socket_)) {}

void Channel::check() const {
  if (identity_of_descriptor(socket_) == identity_) return;
  meters().has_lost_link = true;
  ::_exit(1);
}

void Channel::send(std::span<const std::byte> bytes) {
  const std::lock_guard lock(sending_);
  while (!bytes.empty()) {
    check();
    // Unlike write(), this refuses a file.
    const ssize_t count =
        TEMP_FAILURE_RETRY(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (count < 0) check();
    bytes = bytes.subspan(checked(count, std::string("reach ") + peer_));
  }
}

void Channel::receive(std::span<std::byte> into) {
  while (!into.empty()) {
    check();
    const ssize_t count = TEMP_FAILURE_RETRY(::recv(socket_.get(), into.data(), into.size(), 0));
    if (count <= 0) throw Error(Reason::SystemError, "{} is gone", peer_);
    into = into.subspan(count);
  }
}

}  // namespace rankrun::net
