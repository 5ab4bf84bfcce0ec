#include "worker/coordinator/server.h"

namespace rankrun::worker::coordinator {
namespace {

using namespace std::chrono_literals;

constexpr auto kHandshakeTime = 10s;

// Beyond one for each pod. A new connection pushes out the oldest, whose pod would try again.
constexpr size_t kSpareStrangers = 128;

}  // namespace

Server::Server(net::EventLoop& loop, const net::Listener& listener, Rules rules,
               Admission admission, TellOperator tell)
    : loop_(loop),
      admission_(std::move(admission)),
      tell_(std::move(tell)),
      coordinator_(std::move(rules), *this),
      by_pod_(admission_.pod_count),
      accepting_(loop.watch(listener.socket.get(), [this, &listener] {
        if (Fd socket = net::accept_from(listener)) greet(std::move(socket));
      })) {}

void Server::greet(Fd socket) {
  if (strangers_.size() >= by_pod_.size() + kSpareStrangers) strangers_.pop_front();
  const auto peer = strangers_.emplace(strangers_.end());
  peer->deadline = loop_.after(kHandshakeTime, [this, peer] { strangers_.erase(peer); });
  peer->connection = std::make_unique<net::Connection>(
      loop_, std::move(socket), net::tls_server(tickets_of(admission_)),
      [this, peer](std::string_view& bytes) { read(peer, bytes); },
      [this, peer](const std::string& why) {
        if (peer->pod_index) {
          coordinator_.on_lost(*peer->pod_index, why);
        } else {
          strangers_.erase(peer);
        }
      });
}

void Server::read(Peers::iterator peer, std::string_view& bytes) {
  const auto content = take_frame(bytes, peer->pod_index ? kMaxMessageBytes : kMaxHelloBytes);
  if (!content) return;
  if (!peer->pod_index) return admit(peer, std::get<Hello>(decode<FromStranger>(*content)));
  const auto message = decode<FromPod>(*content);
  if (const auto* beat = std::get_if<Beat>(&message)) peer->bytes = beat->bytes;
  coordinator_.on_message(*peer->pod_index, message);
}

void Server::admit(Peers::iterator peer, const Hello& hello) {
  try {
    check_hello(hello, admission_, peer->connection->identity());
    coordinator_.on_join(hello.member);
    peer->pod_index = hello.member.pod_index;
  } catch (const Error& error) {
    peer->connection->send(frame<ToStranger>(Refused{error.what()}));
    throw;
  }
  peer->deadline.reset();
  members_.splice(members_.end(), strangers_, peer);
  by_pod_[*peer->pod_index] = peer->connection.get();
  peer->connection->send(frame<ToStranger>(Welcome{}));
}

void Server::send(PodRange pods, const ToPod& message) {
  const auto bytes = std::make_shared<const std::string>(frame<ToPod>(message));
  for (net::Connection* pod : std::span(by_pod_).subspan(pods.first, pods.count)) {
    if (pod != nullptr) pod->send(bytes);
  }
}

void Server::tell_operator(Progress progress) {
  for (const Peer& peer : members_) {
    progress.bytes.read += peer.bytes.read;
    progress.bytes.written += peer.bytes.written;
  }
  const Milestone milestone = progress.milestone;
  tell_(std::move(progress),
        [this, milestone](Verdict verdict) { coordinator_.on_verdict(milestone, verdict); });
}

void Server::wait_for_cause(int group, std::chrono::milliseconds time) {
  cause_timers_[group] = loop_.after(time, [this, group] { coordinator_.on_no_cause(group); });
}

}  // namespace rankrun::worker::coordinator
