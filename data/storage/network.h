#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.h"
#include "common/base/time.h"
#include "data/storage/storage.h"

// What the schemes that use a network share: retries, parallel requests and settings.
namespace rankrun::storage {

inline constexpr size_t kMaxConnections = 8;
inline constexpr size_t kMaxSmallTransfers = 32;  // At once. Each mostly waits for its answer.
inline constexpr std::chrono::seconds kConnectTimeout{5};

// A failure that may pass, such as a lost connection or an overloaded server.
struct PassingFault : Error {
  explicit PassingFault(std::string_view cause, Seconds wait = {})
      : Error(Reason::StorageError, "{}", cause), retry_after(wait) {}

  Seconds retry_after;  // What the server asked for.
};

// How long to wait after the `tries`th failure, `elapsed` after the first try began, before jitter.
// Empty when it is time to give up.
std::optional<Seconds> backoff(int tries, Seconds elapsed, Seconds retry_after);

// Calls `request` until it throws no PassingFault, or backoff() gives up.
void with_retries(const std::function<void()>& request);

// Whether an HTTP status is worth another try.
bool is_passing(long status);

// A Retry-After header, in seconds or as a date. Zero if it is neither.
Seconds parse_retry_after(const std::string& value, Time now);

// on_threads(), with a thread for each connection.
void in_parallel(size_t count, const std::function<void(size_t)>& task);

// How long a transfer may move no bytes: RANKRUN_STORAGE_TIMEOUT_SECONDS, or 30 s.
std::chrono::seconds stall_timeout();

// " (NoSuchKey)" for a server's error code, and "" for any text that is not just such a word. No
// other part of an answer may enter a message, since servers echo credentials.
std::string code_suffix(std::string_view code);

// An object behind ranged requests. Small reads are served from a window that is fetched ahead, so
// a small shard costs one request. Large reads go straight to their destination, in parallel.
class RemoteSource final : public Source {
 public:
  static constexpr size_t kWindowBytes = size_t{256} << 10;

  // How much to ask for first. With sparse access that is the only window: enough for a header.
  static size_t start_bytes(Access access) { return access == Access::Sparse ? 512 : kWindowBytes; }

  // One try at a range of the version that was opened. It returns how many bytes it gave, at least
  // one, and may throw a PassingFault. Several threads call it at once.
  using Fetch = std::function<size_t(uint64_t offset, std::span<std::byte> into)>;

  // `start` holds the object's first bytes, which came with its size.
  RemoteSource(uint64_t size, std::vector<std::byte> start, Fetch fetch,
               Access access = Access::Sequential);

  uint64_t size() const override { return size_; }
  void read(uint64_t offset, std::span<std::byte> into) override;

 private:
  void fill(uint64_t offset, std::span<std::byte> into) const;

  uint64_t size_;
  uint64_t window_offset_ = 0;
  std::vector<std::byte> window_;
  Fetch fetch_;
  Access access_;
};

}  // namespace rankrun::storage
