#pragma once

#include <string>

#include "worker/rendezvous/message.h"

// How a supervisor proves to the coordinator that it belongs to the attempt. It answers a fresh
// nonce with an HMAC under the job's token and its pod's ticket, so neither crosses the network and
// an answer cannot be replayed.
namespace rankrun {

inline constexpr size_t kMaxHelloBytes = 2048;

// One pod in one attempt.
struct Member {
  std::string job_uid;
  int attempt = 0;
  int pod_index = 0;
  std::string pod_uid;
  std::string pod_name;
  std::string node;

  bool operator==(const Member&) const = default;
};

Message make_hello(const Member& member, const std::string& token, const std::string& ticket,
                   const std::string& nonce);

// What the coordinator checks a Hello against.
struct Admission {
  std::string job_uid;
  int attempt = 0;
  int pod_count = 0;
  std::string token;
  std::string attempt_key;
};

// The member that `hello` proves. Otherwise throws an Error that says why it is refused.
Member check_hello(const Message& hello, const Admission& admission, const std::string& nonce);

}  // namespace rankrun
