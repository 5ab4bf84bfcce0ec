#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>

#include "common/net/connection.h"
#include "worker/protocol/link.h"
#include "worker/protocol/messages.h"

// How a supervisor proves to the coordinator that it belongs to the attempt. It answers a fresh
// nonce with an HMAC under the job's token and its pod's ticket, so neither crosses the network and
// an answer cannot be replayed.
namespace rankrun::worker::coordinator {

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

struct Challenge {
  std::string nonce;
};

struct Hello {
  int protocol = 0;
  Member member;
  std::string proof;
};

struct Welcome {};

struct Refused {
  std::string why;
};

// The link until Welcome. FromPod and ToPod follow.
using FromStranger = std::variant<Hello>;
using ToStranger = std::variant<Challenge, Welcome, Refused>;

Hello make_hello(const Member& member, const std::string& token, const std::string& ticket,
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
Member check_hello(const Hello& hello, const Admission& admission, const std::string& nonce);

// A supervisor's one connection to the coordinator.
class Client {
 public:
  struct Callbacks {
    std::function<void()> on_welcome;
    std::function<void(const ToPod&)> on_message;
    net::Connection::OnClose on_close;  // With the cause of a refusal or a lost connection.
  };

  // Connects and answers the challenge.
  Client(net::EventLoop& loop, const std::string& endpoint, Member member, std::string token,
         std::string ticket, Callbacks callbacks);

  void send(const FromPod& message) { connection_.send(frame<FromPod>(message)); }

  // Call it once a tick: for how many in a row no byte has come. Part of a message counts, since a
  // large job's store can take longer to arrive than a heartbeat may.
  int count_silence() { return ++silent_ticks_; }

 private:
  void receive(std::string_view& bytes);

  Member member_;
  std::string token_;
  std::string ticket_;
  Callbacks callbacks_;
  bool is_welcome_ = false;
  int silent_ticks_ = 0;
  net::Connection connection_;
};

}  // namespace rankrun::worker::coordinator
