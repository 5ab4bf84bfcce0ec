#include "worker/supervisor/rank_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/base/error.h"
#include "common/net/local_socket.h"

namespace rankrun::worker::supervisor {

void Request::send(const std::string& text) const {
  if (const auto open = connection.lock()) open->send(text + '\n');
}

RankSocket::RankSocket(net::EventLoop& loop, std::string folder,
                       std::function<void(const Request&)> on_request)
    : loop_(loop), folder_(std::move(folder)), on_request_(std::move(on_request)) {
  std::filesystem::remove_all(folder_);
  checked(::mkdir(folder_.c_str(), 0700), "create " + folder_);
  listener_ = net::listen_in(folder_);
  watch_ = loop.watch(listener_.get(), [this] { accept(); });
}

RankSocket::~RankSocket() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void RankSocket::accept() {
  constexpr size_t kLongestLine = 64;
  Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  ucred caller{};
  socklen_t size = sizeof caller;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &caller, &size) < 0) return;

  const auto place = connections_.emplace(connections_.end());
  const auto read = [this, place, caller](std::string_view& bytes) {
    const size_t end = bytes.find('\n');
    if (std::min(end, bytes.size()) > kLongestLine)
      throw Error(Reason::SystemError, "a request is long");
    if (end != std::string_view::npos)
      on_request_({std::string(std::exchange(bytes, {}).substr(0, end)), caller.pid, *place});
  };
  *place = std::make_shared<net::Connection>(
      loop_, std::move(socket), read,
      [this, place](const std::string&) { connections_.erase(place); });
}

}  // namespace rankrun::worker::supervisor
