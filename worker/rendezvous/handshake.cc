#include "worker/rendezvous/handshake.h"

#include "operator/api/credentials.h"
#include "operator/base/crypto.h"

namespace rankrun {
namespace {

// Raised with any change to the messages that an older worker would misread.
constexpr int kProtocol = 1;

}  // namespace

Message make_hello(const Member& member, const std::string& token, const std::string& ticket,
                   const std::string& nonce) {
  Message hello{Kind::Hello,
                {std::to_string(kProtocol), member.job_uid, std::to_string(member.attempt),
                 std::to_string(member.pod_index), member.pod_uid, member.pod_name, member.node}};
  hello.fields.push_back(hmac_sha256(token + ticket, nonce + encode(hello)));
  return hello;
}

Member check_hello(const Message& hello, const Admission& admission, const std::string& nonce) {
  if (hello.kind != Kind::Hello) throw unexpected(hello);
  if (hello.number(0) != kProtocol) {
    throw Error(Reason::AccessDenied, "the pod speaks protocol {} and the coordinator {}",
                hello.number(0), kProtocol);
  }
  Member member{hello.field(1), hello.number(2), hello.number(3),
                hello.field(4), hello.field(5),  hello.field(6)};
  if (member.job_uid != admission.job_uid) {
    throw Error(Reason::AccessDenied, "this coordinator belongs to another job");
  }
  if (member.attempt != admission.attempt) {
    throw Error(Reason::AccessDenied, "this coordinator is not that of attempt {}", member.attempt);
  }
  const std::string ticket = pod_ticket(admission.attempt_key, member.pod_index, member.pod_uid);
  const Message expected = make_hello(member, admission.token, ticket, nonce);
  if (!same_secret(encode(hello), encode(expected)) || member.pod_index < 0 ||
      member.pod_index >= admission.pod_count) {
    throw Error(Reason::AccessDenied, "the token or the pod's ticket is wrong");
  }
  return member;
}

}  // namespace rankrun
