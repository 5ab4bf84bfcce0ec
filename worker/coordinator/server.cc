#include "worker/coordinator/server.h"

#include <algorithm>

namespace rankrun::worker::coordinator {

Server::Server(net::EventLoop& loop, const net::Listener& listener, Rules rules,
               Admission admission, TellOperator tell)
    : loop_(loop),
      admission_(std::move(admission)),
      tell_(std::move(tell)),
      coordinator_(std::move(rules), *this),
      pods_(admission_.pod_count),
      courier_(loop, relay_key(admission_),
               [this](const Unreached& unreached) { coordinator_.on_message(0, unreached); }),
      callers_(loop, listener, tickets_of(admission_), pods_.size(),
               {[this](Callers::Caller caller, std::string_view& bytes) { read(caller, bytes); },
                [this](Callers::Caller caller, const std::string& why) {
                  coordinator_.on_lost(*caller->pod_index, why);
                }}) {}

void Server::read(Callers::Caller caller, std::string_view& bytes) {
  const std::optional<int> pod = caller->pod_index;
  const auto content = take_frame(bytes, pod ? kMaxMessageBytes : kMaxHelloBytes);
  if (!content) return;
  if (!pod) return admit(caller, std::get<Hello>(decode<FromStranger>(*content)));
  const auto message = decode<FromPod>(*content);
  if (const auto* beat = std::get_if<Beat>(&message)) pods_[*pod].bytes = beat->bytes;
  coordinator_.on_message(*pod, message);
}

void Server::admit(Callers::Caller caller, const Hello& hello) {
  net::Connection& connection = *caller->connection;
  try {
    check_hello(hello, admission_, connection.identity());
    coordinator_.on_join(hello.member);
  } catch (const Error& error) {
    connection.send(frame<ToStranger>(Refused{error.what()}));
    throw;
  }
  callers_.admit(caller, hello.member.pod_index);
  pods_[hello.member.pod_index] = {&connection, hello.relay_endpoint};
  connection.send(frame<ToStranger>(Welcome{relay_key(admission_)}));
}

// A relayed message has its place kept in each pod's own connection.
void Server::send(PodRange range, const ToPod& message) {
  const auto pods = std::span(pods_).subspan(range.first, range.count);
  auto bytes = std::make_shared<const std::string>(frame<ToMember>(message));
  if (std::holds_alternative<ToGroup>(message) && needs_relay(range.count, bytes->size()) &&
      std::ranges::none_of(pods, &std::string::empty, &Pod::relay_endpoint)) {
    std::vector<Recipient> recipients;
    for (int index = range.first; const Pod& pod : pods) {
      recipients.push_back({index++, pod.relay_endpoint});
    }
    courier_.send(++relayed_, recipients, bytes);
    bytes = std::make_shared<const std::string>(frame<ToMember>(Relayed{relayed_}));
  }
  for (const Pod& pod : pods) {
    if (pod.connection != nullptr) pod.connection->send(bytes);
  }
}

void Server::tell_operator(Progress progress) {
  for (const Pod& pod : pods_) {
    progress.bytes.read += pod.bytes.read;
    progress.bytes.written += pod.bytes.written;
  }
  const Milestone milestone = progress.milestone;
  tell_(std::move(progress),
        [this, milestone](Verdict verdict) { coordinator_.on_verdict(milestone, verdict); });
}

void Server::wait_for_cause(int group, std::chrono::milliseconds time) {
  cause_timers_[group] = loop_.after(time, [this, group] { coordinator_.on_no_cause(group); });
}

}  // namespace rankrun::worker::coordinator
