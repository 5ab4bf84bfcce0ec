#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "worker/protocol/link.h"
#include "worker/supervisor/rank_process.h"

namespace rankrun::worker::supervisor {

// The supervisor's end of an uploader, the recorder or the saver.
class Helper {
 public:
  // Has the zygote start it, with `socket` if there is one. `on_end` learns whether it had
  // finished, and may destroy this.
  template <typename News>
  Helper(const Workplace& place, const Spawn& order, const Fd& socket,
         std::function<void(const News&)> on_news, std::function<void(bool has_finished)> on_end) {
    const auto take = [this, on_news = std::move(on_news)](const FromHelper<News>& message) {
      match(
          message, [this](const Staging& staging) { staging_[staging.uri] = staging; },
          [this](const Finished&) {
            staging_.clear();
            has_finished_ = true;
          },
          on_news);
    };
    start(place, order, socket, read_messages<FromHelper<News>>(take), std::move(on_end));
  }

  template <typename Order>
  void send(const std::type_identity_t<Order>& message) {
    link_->send(frame<Order>(message));
  }
  bool has_exited() const { return has_exited_; }

  // What it may not have published, by URI.
  std::map<std::string, Staging>& staging() { return staging_; }

 private:
  void start(const Workplace& place, const Spawn& order, const Fd& socket,
             net::Connection::Reader reader, std::function<void(bool)> on_end);

  std::optional<net::Connection> link_;
  std::map<std::string, Staging> staging_;
  bool has_finished_ = false;
  bool has_exited_ = false;
};

}  // namespace rankrun::worker::supervisor
