#include "worker/coordinator/admission.h"

#include "common/api/worker.h"
#include "common/base/crypto.h"
#include "common/net/socket.h"
#include "worker/protocol/wire.h"

namespace rankrun::worker::coordinator {

Hello make_hello(const Member& member, const std::string& token, const std::string& ticket,
                 const std::string& nonce) {
  return {kProtocol, member, hmac_sha256(token + ticket, nonce + encode(member))};
}

Member check_hello(const Hello& hello, const Admission& admission, const std::string& nonce) {
  if (hello.protocol != kProtocol) {
    throw Error(Reason::AccessDenied, "the pod speaks protocol {} and the coordinator {}",
                hello.protocol, kProtocol);
  }
  const Member& member = hello.member;
  if (member.job_uid != admission.job_uid) {
    throw Error(Reason::AccessDenied, "this coordinator belongs to another job");
  }
  if (member.attempt != admission.attempt) {
    throw Error(Reason::AccessDenied, "this coordinator is not that of attempt {}", member.attempt);
  }
  const std::string ticket = pod_ticket(admission.attempt_key, member.pod_index, member.pod_uid);
  const Hello expected = make_hello(member, admission.token, ticket, nonce);
  if (!same_secret(hello.proof, expected.proof) || member.pod_index < 0 ||
      member.pod_index >= admission.pod_count) {
    throw Error(Reason::AccessDenied, "the token or the pod's ticket is wrong");
  }
  return member;
}

Client::Client(net::EventLoop& loop, const std::string& endpoint, Member member, std::string token,
               std::string ticket, Callbacks callbacks)
    : member_(std::move(member)),
      token_(std::move(token)),
      ticket_(std::move(ticket)),
      callbacks_(std::move(callbacks)),
      connection_(
          loop, net::connect_to(endpoint), [this](std::string_view& bytes) { receive(bytes); },
          callbacks_.on_close) {}

void Client::receive(std::string_view& bytes) {
  silent_ticks_ = 0;
  const std::optional<std::string_view> content = take_frame(bytes, kMaxMessageBytes);
  if (!content) return;
  if (is_welcome_) return callbacks_.on_message(decode<ToPod>(*content));
  match(
      decode<ToStranger>(*content),
      [this](const Challenge& challenge) {
        connection_.send(
            frame<FromStranger>(make_hello(member_, token_, ticket_, challenge.nonce)));
      },
      [this](const Welcome&) {
        is_welcome_ = true;
        callbacks_.on_welcome();
      },
      [](const Refused& refused) {
        throw Error(Reason::AccessDenied, "refused: {}", refused.why);
      });
}

}  // namespace rankrun::worker::coordinator
