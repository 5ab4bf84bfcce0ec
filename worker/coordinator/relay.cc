#include "worker/coordinator/relay.h"

#include <algorithm>

#include "worker/protocol/link.h"

namespace rankrun::worker::coordinator {

bool needs_relay(int pods, size_t message_bytes) {
  constexpr size_t kHandshakeBytes = 4 << 10;  // What costs as much as a new connection.
  constexpr size_t kMostDirectBytes = 1 << 20;
  return pods > kRelayBranches && message_bytes > kHandshakeBytes &&
         pods * message_bytes > kMostDirectBytes;
}

// Neighbours stay in one branch, since they tend to be near each other in the network too.
void Courier::send(uint32_t number, std::span<const Recipient> recipients,
                   const std::shared_ptr<const std::string>& frame) {
  // Each branch but the last is a full tree, so that few pods have anything to pass on.
  size_t size = 1;
  while (size * kRelayBranches < recipients.size()) size = size * kRelayBranches + 1;
  while (!recipients.empty()) {
    const auto branch = recipients.first(std::min(size, recipients.size()));
    recipients = recipients.subspan(branch.size());
    const auto trip = trips_.emplace(trips_.end());
    const auto fail = [this, trip, pod = branch.front().pod_index](const std::string& why) {
      trips_.erase(trip);
      on_unreached_({pod, why});
    };
    try {
      net::Connection& connection = trip->connection.emplace(
          loop_, net::connect_to(branch.front().endpoint), net::tls_client({"relay", key_}),
          [this, trip](std::string_view&) { trips_.erase(trip); }, fail);
      connection.send(framed(encode(Route{number, {branch.begin() + 1, branch.end()}})));
      connection.send(frame);
    } catch (const Error& error) {
      trip->failure = loop_.after({}, [fail, why = std::string(error.what())] { fail(why); });
    }
  }
}

Relay::Relay(net::EventLoop& loop, const net::Listener& listener, const std::string& key,
             OnMessage on_message, Courier::OnUnreached on_unreached)
    : on_message_(std::move(on_message)),
      courier_(loop, key, std::move(on_unreached)),
      callers_(loop, listener, [key](const std::string&) { return key; }, 1,
               {[this](Callers::Caller caller, std::string_view& bytes) { read(caller, bytes); },
                [this](Callers::Caller caller, const std::string&) { callers_.forget(caller); }}) {}

void Relay::read(Callers::Caller caller, std::string_view& bytes) {
  if (!caller->pod_index)
    callers_.admit(caller, 0);  // It has the key, and which pod it is is moot.
  std::string_view rest = bytes;
  const auto head = take_frame(rest, kMaxMessageBytes);
  const std::string_view frame = rest;
  const auto content = head ? take_frame(rest, kMaxMessageBytes) : std::nullopt;
  if (!content) return;
  bytes = rest;
  const auto [number, onward] = decode<Route>(*head);
  if (!onward.empty()) {
    courier_.send(number, onward,
                  std::make_shared<const std::string>(frame.substr(0, frame.size() - rest.size())));
  }
  on_message_(number, *content);
  caller->connection->send(std::string(1, '\0'));
}

}  // namespace rankrun::worker::coordinator
