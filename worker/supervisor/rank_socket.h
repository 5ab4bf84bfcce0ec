#pragma once

#include <sys/types.h>

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "common/net/connection.h"

namespace rankrun::worker::supervisor {

// One of the requests of worker/protocol/requests.h. It may be answered late, or never.
struct Request {
  std::string line;
  pid_t caller = 0;
  std::weak_ptr<net::Connection> connection;

  void answer(bool truth = true) const { send(truth ? "1" : "0"); }
  void refuse(const std::string& why) const { send('!' + why); }

 private:
  void send(const std::string& text) const;
};

// Makes a rank's folder and listens in it, for as long as it lives.
class RankSocket {
 public:
  RankSocket(net::EventLoop& loop, std::string folder,
             std::function<void(const Request&)> on_request);
  RankSocket(const RankSocket&) = delete;
  RankSocket& operator=(const RankSocket&) = delete;
  ~RankSocket();

  const std::string& folder() const { return folder_; }

 private:
  void accept();

  net::EventLoop& loop_;
  const std::string folder_;
  const std::function<void(const Request&)> on_request_;
  Fd listener_;
  net::EventLoop::Handle watch_;
  std::list<std::shared_ptr<net::Connection>> connections_;
};

}  // namespace rankrun::worker::supervisor
