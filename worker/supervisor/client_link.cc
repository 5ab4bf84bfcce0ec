#include "worker/supervisor/client_link.h"

#include <sys/socket.h>

#include <array>

#include <nlohmann/json.hpp>

#include "common/base/text.h"
#include "common/net/socket.h"
#include "worker/protocol/wire.h"

namespace rankrun::worker::supervisor {

ClientLink::ClientLink(net::EventLoop& loop, int socket,
                       std::function<void(const FromPod&)> on_order)
    : socket_(socket),
      on_order_(std::move(on_order)),
      watch_(loop.watch(socket, [this] { receive(); })) {}

Fd ClientLink::attach(const Placement& placement) const {
  auto [ranks, clients] = net::socket_pair(SOCK_STREAM);
  const Json label = {{"group", placement.group}, {"rank", placement.rank}};
  net::send_packet(socket_, label.dump(), std::array{clients.get()});
  return std::move(ranks);
}

void ClientLink::tell(const ToClient& news) const {
  Json packet;
  match(
      news, [&](const GroupMet& met) { packet = {{"met", met.group}}; },
      [&](const GroupEnded& ended) {
        packet = {{"ended", ended.group}, {"failure", ended.failure}};
      },
      [&](const Output& output) { packet = {{"output", output.text}}; },
      [&](const StacksText& stacks) {
        packet = {{"stacks", stacks.survey}, {"text", stacks.text}};
      });
  net::send_packet(socket_, json_text(packet));
}

// Whoever has handed over the socket ends the job when the client has gone.
void ClientLink::receive() {
  std::vector<Fd> none;
  const std::optional<std::string> packet = net::receive_packet(socket_, none);
  if (!packet) return watch_.reset();
  const Json order = Json::parse(*packet);
  if (order.contains("stacks")) {
    AskStacks question{order.at("stacks")};
    if (order.contains("group")) question.group = order.at("group").get<int>();
    return on_order_(question);
  }
  const bool is_start = order.contains("start");
  on_order_(FromClient{order.at(is_start ? "start" : "stop").get<int>(), is_start});
}

}  // namespace rankrun::worker::supervisor
