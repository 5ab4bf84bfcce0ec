#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "common/net/connection.h"
#include "common/net/socket.h"
#include "worker/protocol/messages.h"
#include "worker/protocol/placement.h"
#include "worker/protocol/wire.h"

// The ends of the links that carry the messages.
namespace rankrun::worker::inline protocol {

// For a connection on an event loop, to a trusted peer.
template <typename In>
net::Connection::Reader read_messages(std::function<void(const In&)> on_message) {
  return [on_message = std::move(on_message)](std::string_view& bytes) {
    if (const auto content = take_frame(bytes, kMaxMessageBytes)) on_message(decode<In>(*content));
  };
}

template <typename Out>
std::string frame(const std::type_identity_t<Out>& message) {
  return framed(encode(message));
}

// For a process that blocks.
template <typename Out, typename In>
class Link {
 public:
  explicit Link(Fd socket, const char* peer = "the supervisor")
      : channel_(std::move(socket), peer) {}

  void send(const Out& message) {
    const std::string bytes = frame<Out>(message);
    channel_.send(std::as_bytes(std::span(bytes)));
  }

  In receive() {
    uint32_t size = 0;
    channel_.receive(std::as_writable_bytes(std::span(&size, 1)));
    std::string bytes(size, '\0');
    channel_.receive(std::as_writable_bytes(std::span(bytes)));
    return decode<In>(bytes);
  }

  net::Channel& channel() { return channel_; }

 private:
  net::Channel channel_;
};

// A rank's link to its supervisor. If the supervisor says that a wait is in vain, the process ends.
class RankLink final : public Link<FromRank, ToRank>, public Store {
 public:
  using Link::Link;

  // These wait for all ranks of the group.
  void pass(const Arrive& arrival) { ask(arrival); }
  void barrier() override { pass({Barrier::Plain}); }
  std::vector<std::string> gather(std::string part = {});  // Only rank 0 gets the parts.
  Turn next_turn() { return std::get<Turn>(ask(Arrive{Barrier::Next})); }

  void put(const std::string& key, const std::string& value) override { send(Put{key, value}); }
  std::string get(const std::string& key) override;

 private:
  ToRank ask(const FromRank& message);
};

// Collects the arrivals at one barrier after another: of a pod's ranks, or of a group's pods.
class Gathering {
 public:
  explicit Gathering(int members) : arrivals_(members) {}

  // With the last arrival it returns one for all, in the members' order, and starts afresh. Throws
  // SystemError if a member arrives twice, or at another barrier than the others. But where some
  // wait in MPI's barrier while others' work has ended, nothing happens: MpiWatch says who is to
  // blame for that.
  std::optional<Arrive> arrive(int member, const Arrive& arrival);

  // Whether others wait for this member.
  bool awaits(int member) const { return arrived_ > 0 && !arrivals_.at(member); }

 private:
  std::vector<std::optional<Arrive>> arrivals_;
  size_t arrived_ = 0;
  Barrier barrier_ = Barrier::Plain;
};

}  // namespace rankrun::worker::inline protocol
