#include "worker/coordinator/callers.h"

namespace rankrun::worker::coordinator {
namespace {

constexpr std::chrono::seconds kHandshakeTime(10);
constexpr size_t kSpareStrangers = 128;

}  // namespace

Callers::Callers(net::EventLoop& loop, const net::Listener& listener, net::KeyOf key_of,
                 size_t pods, Callbacks callbacks)
    : loop_(loop),
      key_of_(std::move(key_of)),
      most_strangers_(pods + kSpareStrangers),
      callbacks_(std::move(callbacks)),
      accepting_(loop.watch(listener.socket.get(), [this, &listener] {
        if (Fd socket = net::accept_from(listener)) greet(std::move(socket));
      })) {}

void Callers::greet(Fd socket) {
  if (strangers_.size() >= most_strangers_) strangers_.pop_front();
  const auto caller = strangers_.emplace(strangers_.end());
  caller->deadline = loop_.after(kHandshakeTime, [this, caller] { strangers_.erase(caller); });
  caller->connection = std::make_unique<net::Connection>(
      loop_, std::move(socket), net::tls_server(key_of_),
      [this, caller](std::string_view& bytes) { callbacks_.read(caller, bytes); },
      [this, caller](const std::string& why) {
        if (caller->pod_index) {
          callbacks_.on_lost(caller, why);
        } else {
          strangers_.erase(caller);
        }
      });
}

void Callers::admit(Caller caller, int pod_index) {
  caller->pod_index = pod_index;
  caller->deadline.reset();
  admitted_.splice(admitted_.end(), strangers_, caller);
}

}  // namespace rankrun::worker::coordinator
