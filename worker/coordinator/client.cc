#include "worker/coordinator/client.h"

#include "common/api/worker.h"

namespace rankrun::worker::coordinator {

Client::Client(net::EventLoop& loop, const std::string& endpoint, const Member& member,
               std::string ticket, Callbacks callbacks, const std::string& relay_address)
    : loop_(loop),
      callbacks_(std::move(callbacks)),
      listener_(relay_address.empty() ? net::Listener() : net::listen_on(relay_address)),
      connection_(
          loop, net::connect_to(endpoint),
          net::tls_client({std::to_string(member.pod_index), std::move(ticket)}),
          [this](std::string_view& bytes) { receive(bytes); }, callbacks_.on_close) {
  connection_.send(frame<FromStranger>(Hello{kProtocol, member, listener_.endpoint}));
}

void Client::receive(std::string_view& bytes) {
  silent_ticks_ = 0;
  const std::optional<std::string_view> content = take_frame(bytes, kMaxMessageBytes);
  if (!content) return;
  if (!is_welcome_) {
    return match(
        decode<ToStranger>(*content), [this](const Welcome& welcome) { on_welcome(welcome); },
        [](const Refused& refused) {
          throw Error(Reason::AccessDenied, "refused: {}", refused.why);
        });
  }
  auto next = decode<ToMember>(*content);
  const ToPod* message = std::get_if<ToPod>(&next);
  if (message != nullptr &&
      (std::holds_alternative<Beat>(*message) || std::holds_alternative<End>(*message))) {
    return callbacks_.on_message(*message);
  }
  undelivered_.push_back(std::move(next));
  deliver();
}

void Client::on_welcome(const Welcome& welcome) {
  is_welcome_ = true;
  const auto on_relayed = [this](uint32_t number, std::string_view content) {
    relayed_[number] = std::get<ToPod>(decode<ToMember>(content));
    deliver();
  };
  if (listener_.socket) {
    relay_.emplace(loop_, listener_, welcome.relay_key, on_relayed,
                   [this](const Unreached& unreached) { send(unreached); });
  }
  callbacks_.on_welcome();
}

void Client::deliver() {
  while (!undelivered_.empty()) {
    if (const auto* awaited = std::get_if<Relayed>(&undelivered_.front())) {
      auto arrived = relayed_.extract(awaited->number);
      if (!arrived) return;
      undelivered_.front() = std::move(arrived.mapped());
    }
    const ToPod message = std::get<ToPod>(std::move(undelivered_.front()));
    undelivered_.pop_front();
    callbacks_.on_message(message);
  }
}

}  // namespace rankrun::worker::coordinator
