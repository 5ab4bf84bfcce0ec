#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>

#include "common/net/connection.h"
#include "common/net/tls.h"
#include "worker/protocol/link.h"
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
};

struct Welcome {};

struct Refused {
  std::string why;
};

// The link until Welcome. FromPod and ToPod follow.
using FromStranger = std::variant<Hello>;
using ToStranger = std::variant<Welcome, Refused>;

// Whom the coordinator admits.
struct Admission {
  int pod_count = 0;
  std::string attempt_key;
};

// The tickets of the attempt's pods.
net::KeyOf tickets_of(const Admission& admission);

// Throws an Error that says why, if a client that has proved this identity is refused.
void check_hello(const Hello& hello, const Admission& admission, const std::string& identity);

// A supervisor's one connection to the coordinator.
class Client {
 public:
  struct Callbacks {
    std::function<void()> on_welcome;
    std::function<void(const ToPod&)> on_message;
    net::Connection::OnClose on_close;  // With the cause of a refusal or a lost connection.
  };

  Client(net::EventLoop& loop, const std::string& endpoint, const Member& member,
         std::string ticket, Callbacks callbacks);

  void send(const FromPod& message) { connection_.send(frame<FromPod>(message)); }

  // Call it once a tick: for how many in a row nothing has come. Part of a message counts, since a
  // large job's store can take longer to arrive than a heartbeat may.
  int count_silence() { return ++silent_ticks_; }

 private:
  void receive(std::string_view& bytes);

  Callbacks callbacks_;
  bool is_welcome_ = false;
  int silent_ticks_ = 0;
  net::Connection connection_;
};

}  // namespace rankrun::worker::coordinator
