#include "operator/link/reception.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "operator/base/error.h"

namespace rankrun::link {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kRequestTime = 10s;
constexpr size_t kMostConnections = 200;  // Arriving, and as many again that wait for an answer.
constexpr size_t kMostArrivingBytes = 64 << 20;

// Gives up on a caller that does not read.
void send_all(int socket, std::string_view bytes) {
  const auto deadline = Clock::now() + 1s;
  for (pollfd writable{socket, POLLOUT}; !bytes.empty() && Clock::now() < deadline;) {
    const ssize_t count = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) return;
    if (count < 0) ::poll(&writable, 1, 100);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

}  // namespace

std::optional<size_t> request_size(std::string_view bytes) {
  constexpr std::string_view kLineEnd = "\r\n";
  constexpr std::string_view kName = "content-length:";
  const size_t head = bytes.substr(0, kMaxHeadBytes).find("\r\n\r\n");
  if (head == std::string_view::npos) {
    return bytes.size() < kMaxHeadBytes ? std::nullopt : std::optional(bytes.size());
  }
  uint32_t body = 0;
  for (const auto part : bytes.substr(0, head) | std::views::split(kLineEnd)) {
    std::string_view line(part);
    const auto lower = [](unsigned char c) { return std::tolower(c); };
    if (!std::ranges::equal(line.substr(0, kName.size()), kName, {}, lower)) continue;
    line.remove_prefix(std::min(line.find_first_not_of(" \t", kName.size()), line.size()));
    std::from_chars(line.data(), line.data() + line.size(), body);
  }
  return head + 2 * kLineEnd.size() + body;
}

Reception::Reception(Fd listener, size_t max_body_bytes, int threads, Answer answer)
    : listener_(std::move(listener)),
      max_request_bytes_(kMaxHeadBytes + max_body_bytes),
      answer_(std::move(answer)) {
  checked(::fcntl(listener_.get(), F_SETFL, O_NONBLOCK), "make a descriptor non-blocking");
  threads_.emplace_back([this](const std::stop_token& stop) { collect(stop); });
  while (std::ssize(threads_) <= threads) {
    threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }
}

Reception::~Reception() {
  for (std::jthread& thread : threads_) thread.request_stop();
  ::shutdown(listener_.get(), SHUT_RDWR);  // It wakes the collector.
}

bool Reception::has_room() {
  const std::lock_guard lock(mutex_);
  return whole_.size() < kMostConnections;
}

void Reception::collect(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    // While the answers lag, new callers wait in the kernel's queue.
    const bool is_open = has_room();
    std::vector<pollfd> watched{{is_open ? listener_.get() : -1, POLLIN}};
    for (const Visitor& visitor : arriving_) watched.push_back({visitor.socket.get(), POLLIN});
    ::poll(watched.data(), watched.size(), is_open ? 1000 : 1);

    const auto now = Clock::now();
    size_t bytes = 0;
    auto next = watched.begin();
    std::erase_if(arriving_, [&](Visitor& visitor) {
      if (((++next)->revents != 0 && !hear(visitor)) || now > visitor.deadline) return true;
      bytes += visitor.request.size();
      return false;
    });
    for (; bytes > kMostArrivingBytes; arriving_.pop_front()) {
      bytes -= arriving_.front().request.size();
    }
    if (watched.front().revents != 0) admit();
  }
}

void Reception::admit() {
  Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) return std::this_thread::sleep_for(1ms);  // Descriptors may have run out.
  if (arriving_.size() == kMostConnections) arriving_.pop_front();
  arriving_.push_back({std::move(socket), Clock::now() + kRequestTime});
}

bool Reception::hear(Visitor& visitor) {
  std::array<char, 65536> block;
  const ssize_t count = ::recv(visitor.socket.get(), block.data(), block.size(), 0);
  if (count <= 0) return count < 0 && errno == EAGAIN;
  visitor.received += count;
  visitor.request.append(block.data(),
                         std::min<size_t>(count, max_request_bytes_ - visitor.request.size()));
  if (!visitor.expected) visitor.expected = request_size(visitor.request);
  if (!visitor.expected || visitor.received < *visitor.expected) return true;

  const std::lock_guard lock(mutex_);
  whole_.push_back(std::move(visitor));
  changed_.notify_one();
  return false;
}

void Reception::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !whole_.empty(); }) && !stop.stop_requested()) {
    const Visitor visitor = std::move(whole_.front());
    whole_.pop_front();
    lock.unlock();
    send_all(visitor.socket.get(), answer_(visitor.request));
    lock.lock();
  }
}

}  // namespace rankrun::link
