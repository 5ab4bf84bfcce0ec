#include "worker/coordinator/admission.h"

#include <charconv>

#include "common/api/worker.h"
#include "common/base/crypto.h"

namespace rankrun::worker::coordinator {

net::KeyOf tickets_of(const Admission& admission) {
  return [key = admission.attempt_key](const std::string& identity) {
    int pod_index = -1;
    std::from_chars(identity.data(), identity.data() + identity.size(), pod_index);
    return pod_ticket(key, pod_index);
  };
}

std::string relay_key(const Admission& admission) {
  return hmac_sha256(admission.attempt_key, "relay");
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

}  // namespace rankrun::worker::coordinator
