#include "worker/supervisor/stacks_port.h"

#include <nlohmann/json.hpp>

#include "common/base/text.h"

namespace rankrun::worker::supervisor {

StacksPort::StacksPort(net::EventLoop& loop, const net::Listener& listener,
                       coordinator::Coordinator& coordinator)
    : loop_(loop),
      listener_(listener),
      coordinator_(coordinator),
      watch_(loop.watch(listener.socket.get(), [this] { accept(); })) {}

void StacksPort::accept() {
  constexpr size_t kMostCallers = 8;
  Fd socket = net::accept_from(listener_);
  if (!socket || callers_.size() == kMostCallers) return;
  const auto caller = callers_.emplace(callers_.end());
  *caller = std::make_shared<net::Connection>(
      loop_, std::move(socket), [](std::string_view& bytes) { bytes = {}; },
      [this, caller](const std::string&) { callers_.erase(caller); });
  coordinator_.ask_stacks([connection = std::weak_ptr(*caller)](const Stacks& stacks) {
    Json answer = {{"text", in_full(stacks.all, kMostStacksBytes)}, {"stacks", Json::array()}};
    for (const Stack& stack : stacks.all) {
      answer["stacks"].push_back(
          {{"ranks", stack.ranks}, {"summary", stack.summary}, {"frames", stack.frames}});
    }
    if (const auto open = connection.lock()) open->send(json_text(answer) + '\n');
  });
}

}  // namespace rankrun::worker::supervisor
