#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/fd.h"

// Every descriptor made here closes on exec. Errors have the reason SystemError.
namespace rankrun::net {

struct Listener {
  Fd socket;
  std::string endpoint;
  int port = 0;
};

// Listens on a TCP port of an IPv4 or IPv6 address. Port 0 picks a free one.
Listener listen_on(const std::string& address, int port = 0);

// A free TCP port, which is given to nobody else while the socket is open. A server that sets
// SO_REUSEADDR can still listen on it.
std::pair<Fd, int> reserve_port(const std::string& address);

// The name of the network interface that has this address, or "" if none has.
std::string interface_with(const std::string& address);

// The next waiting connection, or no descriptor if there is none.
Fd accept_from(const Listener& listener);

// The host and the port of "host:port" or "[host]:port".
std::pair<std::string, std::string> split_endpoint(const std::string& endpoint);

// Starts to connect and returns at once. A failure shows as an error on the first read.
Fd connect_to(const std::string& endpoint);

// A knock is an empty datagram to a UDP port. It may be lost.
void knock(const std::string& address, int port);
Fd await_knocks(const std::string& address, int port);

// Two connected, blocking Unix sockets of the type SOCK_STREAM or SOCK_SEQPACKET.
std::pair<Fd, Fd> socket_pair(int type);

// One packet on a SOCK_SEQPACKET socket, with up to 4 descriptors. Sending does nothing if the peer
// is gone, which the next receiving shows by returning nothing.
void send_packet(int socket, std::string_view bytes, std::span<const int> descriptors = {});
std::optional<std::string> receive_packet(int socket, std::vector<Fd>& descriptors);

// A blocking stream socket. Any thread may send; all else is for one thread at a time. Every call
// throws if the other end, which errors name as `peer`, is gone.
class Channel {
 public:
  Channel(Fd socket, const char* peer);

  // Ends the process if users' code has closed the socket, whose number may be a file's by now.
  // Every other call does that too.
  void check() const;

  void send(std::span<const std::byte> bytes);
  void receive(std::span<std::byte> into);

 private:
  Fd socket_;
  const char* peer_;
  std::pair<uint64_t, uint64_t> identity_;
  std::mutex sending_;
};

}  // namespace rankrun::net
