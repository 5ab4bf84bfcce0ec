#include "worker/rank/template_channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace rankrun {
namespace {

constexpr size_t kMostDescriptors = 4;

// An Order with room for its descriptors, as sendmsg and recvmsg take it.
struct Packet {
  Order order;
  iovec data{&order, sizeof order};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

void send_order(int channel, const Order& order, std::span<const int> descriptors) {
  Packet packet{order};
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  *rights = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
  std::ranges::copy(descriptors, reinterpret_cast<int*>(CMSG_DATA(rights)));
  packet.header.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
  TEMP_FAILURE_RETRY(::sendmsg(channel, &packet.header, MSG_NOSIGNAL));
}

std::optional<Order> receive_order(int channel, std::vector<Fd>& descriptors) {
  Packet packet;
  if (TEMP_FAILURE_RETRY(::recvmsg(channel, &packet.header, MSG_CMSG_CLOEXEC)) <= 0) {
    return std::nullopt;
  }
  if (cmsghdr* rights = CMSG_FIRSTHDR(&packet.header)) {
    const size_t count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (const int fd : std::span(reinterpret_cast<int*>(CMSG_DATA(rights)), count)) {
      descriptors.emplace_back(fd);
    }
  }
  return packet.order;
}

void send_exit(int channel, const RankExit& exit) {
  TEMP_FAILURE_RETRY(::send(channel, &exit, sizeof exit, MSG_NOSIGNAL));
}

std::optional<RankExit> receive_exit(int channel) {
  RankExit exit;
  if (TEMP_FAILURE_RETRY(::recv(channel, &exit, sizeof exit, 0)) <= 0) return std::nullopt;
  return exit;
}

}  // namespace rankrun
