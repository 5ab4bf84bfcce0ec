#pragma once

#include <string>
#include <variant>

#include "common/net/tls.h"
#include "worker/protocol/messages.h"

// How a supervisor and the coordinator prove to each other that they belong to one attempt: by TLS,
// with the pod's index as the identity and its ticket as the key.
namespace rankrun::worker::coordinator {

inline constexpr size_t kMaxHelloBytes = 2048;

// One pod in one attempt.
struct Member {
  int pod_index = 0;
  std::string pod_name;
  std::string node;
};

struct Hello {
  int protocol = 0;
  Member member;
  std::string relay_endpoint;  // Empty in a job that is too small to relay.
};

struct Welcome {
  std::string relay_key;
};

struct Refused {
  std::string why;
};

// The link until Welcome. FromPod and ToMember follow.
using FromStranger = std::variant<Hello>;
using ToStranger = std::variant<Welcome, Refused>;

// Stands for a message that comes by way of other pods.
struct Relayed {
  uint32_t number = 0;
};

using ToMember = std::variant<ToPod, Relayed>;

// Whom the coordinator admits.
struct Admission {
  int pod_count = 0;
  std::string attempt_key;
};

// The tickets of the attempt's pods.
net::KeyOf tickets_of(const Admission& admission);

// The key of their TLS with each other.
std::string relay_key(const Admission& admission);

// Throws an Error that says why, if a client that has proved this identity is refused.
void check_hello(const Hello& hello, const Admission& admission, const std::string& identity);

}  // namespace rankrun::worker::coordinator
