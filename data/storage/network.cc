#include "data/storage/network.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <ctime>
#include <random>
#include <thread>

#include "common/base/host.h"
#include "common/base/meters.h"
#include "common/base/threads.h"
#include "data/storage/ranges.h"

namespace rankrun::storage {
namespace {

std::optional<unsigned> whole_number(std::string_view text) {
  unsigned value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::optional<Seconds> backoff(int tries, Seconds elapsed, Seconds retry_after) {
  constexpr int kMostTries = 7;
  constexpr int kMostSlowTries = 3;  // Timeouts are not waited out seven times.
  constexpr Seconds kSlow{10};
  constexpr Seconds kFirstWait{0.05};
  constexpr Seconds kLongestWait{30};
  if (tries >= (elapsed > kSlow ? kMostSlowTries : kMostTries)) return std::nullopt;
  return std::clamp(retry_after, kFirstWait * (1 << (tries - 1)), kLongestWait);
}

void with_retries(const std::function<void()>& request) {
  const auto start = std::chrono::steady_clock::now();
  for (int tries = 1;; ++tries) {
    try {
      return request();
    } catch (const PassingFault& fault) {
      const auto wait = backoff(tries, std::chrono::steady_clock::now() - start, fault.retry_after);
      if (!wait) throw Error(fault.reason(), "{}; gave up after {} tries", fault.what(), tries);
      // Not a seeded generator: ranks fork from one process, and must not come back in step.
      std::random_device random;
      std::this_thread::sleep_for(*wait * std::uniform_real_distribution(1.0, 1.5)(random));
    }
  }
}

bool is_passing(long status) {
  constexpr long kLasting[] = {501, 505, 507};  // Not implemented, wrong version, disk full.
  return status == 408 || status == 429 ||
         (status >= 500 && !std::ranges::contains(kLasting, status));
}

Seconds parse_retry_after(const std::string& value, Time now) {
  if (const auto seconds = whole_number(value)) return Seconds(*seconds);
  std::tm date{};
  if (::strptime(value.c_str(), "%a, %d %b %Y %T GMT", &date) == nullptr) return {};
  return std::max(Seconds(::timegm(&date)) - Seconds(now.time_since_epoch()), Seconds{});
}

void in_parallel(size_t count, const std::function<void(size_t)>& task) {
  on_threads(kMaxConnections, count, task);
}

std::chrono::seconds stall_timeout() {
  constexpr const char* kName = "RANKRUN_STORAGE_TIMEOUT_SECONDS";
  const std::string text = first_variable({kName});
  const unsigned seconds = text.empty() ? 30 : whole_number(text).value_or(0);
  if (seconds < 1 || seconds > 3600) {
    throw Error(Reason::StorageError, "{} is {:?}, not a whole number from 1 to 3600", kName, text);
  }
  return std::chrono::seconds(seconds);
}

std::string code_suffix(std::string_view code) {
  const bool word = !code.empty() && code.size() <= 48 &&
                    std::ranges::all_of(code, [](unsigned char c) { return std::isalnum(c); });
  return word ? fmt::format(" ({})", code) : "";
}

RemoteSource::RemoteSource(uint64_t size, std::vector<std::byte> start, Fetch fetch, Access access)
    : size_(size), window_(std::move(start)), fetch_(std::move(fetch)), access_(access) {
  meters().bytes_read += std::ssize(window_);
}

void RemoteSource::read(uint64_t offset, std::span<std::byte> into) {
  if (offset >= window_offset_ && offset - window_offset_ < window_.size()) {
    const auto held = std::span(window_).subspan(offset - window_offset_);
    const size_t count = std::min(held.size(), into.size());
    std::ranges::copy(held.first(count), into.begin());
    offset += count;
    into = into.subspan(count);
  }
  if (into.empty()) return;

  if (into.size() < kWindowBytes && access_ == Access::Sequential) {
    std::vector<std::byte> window(std::min<uint64_t>(kWindowBytes, size_ - offset));
    fill(offset, window);
    std::copy_n(window.begin(), into.size(), into.begin());
    window_ = std::move(window);
    window_offset_ = offset;
    return;
  }
  const std::vector<Range> parts = split_into_parts(into.size());
  in_parallel(parts.size(), [&](size_t i) {
    fill(offset + parts[i].offset, into.subspan(parts[i].offset, parts[i].size));
  });
}

void RemoteSource::fill(uint64_t offset, std::span<std::byte> into) const {
  for (size_t done = 0; done < into.size();) {
    with_retries([&] { done += fetch_(offset + done, into.subspan(done)); });
  }
  meters().bytes_read += std::ssize(into);
}

}  // namespace rankrun::storage
