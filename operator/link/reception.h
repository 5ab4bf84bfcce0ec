#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "operator/base/fd.h"

namespace rankrun::link {

inline constexpr size_t kMaxHeadBytes = 16 << 10;

// How long the HTTP request that begins with these bytes is, once its head has come. One whose head
// is too long ends where it is.
std::optional<size_t> request_size(std::string_view bytes);

// Takes one HTTP request from each connection to a port. A single thread collects them, so that a
// slow or silent caller holds none of the threads that answer. It gets little time and memory, and
// a new connection pushes out the oldest.
class Reception {
 public:
  // Turns a request's bytes into the response's. A body past the limit is cut short.
  using Answer = std::function<std::string(const std::string& request)>;

  Reception(Fd listener, size_t max_body_bytes, int threads, Answer answer);
  ~Reception();

 private:
  struct Visitor {
    Fd socket;
    std::chrono::steady_clock::time_point deadline;
    std::string request;
    size_t received = 0;
    std::optional<size_t> expected;
  };

  void collect(const std::stop_token& stop);
  void admit();
  bool has_room();

  // False once the visitor has left, or has been handed on.
  bool hear(Visitor& visitor);
  void serve(const std::stop_token& stop);

  const Fd listener_;
  const size_t max_request_bytes_;
  const Answer answer_;
  std::list<Visitor> arriving_;  // Oldest first.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Visitor> whole_;
  std::vector<std::jthread> threads_;
};

}  // namespace rankrun::link
