#include "worker/supervisor/helper.h"

#include <sys/socket.h>

namespace rankrun::worker::supervisor {

void Helper::start(const Workplace& place, const Spawn& order, const Fd& socket,
                   net::Connection::Reader reader, std::function<void(bool)> on_end) {
  auto [ours, theirs] = net::socket_pair(SOCK_STREAM);
  link_.emplace(place.loop, std::move(ours), std::move(reader),
                [this, tell = std::move(on_end)](const std::string& /*why*/) {
                  has_exited_ = true;
                  tell(has_finished_);
                });
  std::vector descriptors{theirs.get()};
  if (socket) descriptors.push_back(socket.get());
  place.zygote.order(order, descriptors);
}

}  // namespace rankrun::worker::supervisor
