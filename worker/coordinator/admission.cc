#include "worker/coordinator/admission.h"

#include <charconv>

#include "common/api/worker.h"
#include "common/net/socket.h"
#include "worker/protocol/wire.h"

namespace rankrun::worker::coordinator {

net::KeyOf tickets_of(const Admission& admission) {
  return [key = admission.attempt_key](const std::string& identity) {
    int pod_index = -1;
    std::from_chars(identity.data(), identity.data() + identity.size(), pod_index);
    return pod_ticket(key, pod_index);
  };
}

void check_hello(const Hello& hello, const Admission& admission, const std::string& identity) {
  if (hello.protocol != kProtocol) {
    throw Error(Reason::AccessDenied, "the pod speaks protocol {} and the coordinator {}",
                hello.protocol, kProtocol);
  }
  const int index = hello.member.pod_index;
  if (std::to_string(index) != identity || index < 0 || index >= admission.pod_count) {
    throw Error(Reason::AccessDenied, "the ticket does not admit pod {}", index);
  }
}

Client::Client(net::EventLoop& loop, const std::string& endpoint, const Member& member,
               std::string ticket, Callbacks callbacks)
    : callbacks_(std::move(callbacks)),
      connection_(
          loop, net::connect_to(endpoint),
          net::tls_client({std::to_string(member.pod_index), std::move(ticket)}),
          [this](std::string_view& bytes) { receive(bytes); }, callbacks_.on_close) {
  connection_.send(frame<FromStranger>(Hello{kProtocol, member}));
}

void Client::receive(std::string_view& bytes) {
  silent_ticks_ = 0;
  const std::optional<std::string_view> content = take_frame(bytes, kMaxMessageBytes);
  if (!content) return;
  if (is_welcome_) return callbacks_.on_message(decode<ToPod>(*content));
  match(
      decode<ToStranger>(*content),
      [this](const Welcome&) {
        is_welcome_ = true;
        callbacks_.on_welcome();
      },
      [](const Refused& refused) {
        throw Error(Reason::AccessDenied, "refused: {}", refused.why);
      });
}

}  // namespace rankrun::worker::coordinator
