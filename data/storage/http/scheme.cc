// http:// and https://. Reads use GET alone, since a presigned URL is good for one method. HTTP has
// no staging: the bytes wait in memory, and publishing is a PUT.

#include <algorithm>
#include <vector>

#include "common/base/meters.h"
#include "data/storage/http/request.h"
#include "data/storage/network.h"
#include "data/storage/scheme.h"

namespace rankrun::storage::http {
namespace {

constexpr long kPartialContent = 206;
constexpr long kRangeNotSatisfiable = 416;

// An object that is not served in ranges is held in memory whole.
constexpr uint64_t kMaxUnrangedBytes = uint64_t{8} << 30;

// An object's first bytes, or all of them.
struct Start {
  std::vector<std::byte> bytes;
  uint64_t total = 0;
  std::string version;
};

Start fetch_start(const std::string& url, std::optional<Range> range) {
  std::vector<std::byte> bytes;
  const Answer answer = get(url, range, [&](const Answer& head, std::span<const std::byte> more) {
    const uint64_t expected = head.content_length.value_or(0);
    if (std::max(expected, bytes.size() + more.size()) > kMaxUnrangedBytes) {
      throw Error(Reason::StorageError,
                  "the server does not serve ranges, and the limit without them is {} GiB",
                  kMaxUnrangedBytes >> 30);
    }
    bytes.reserve(expected);
    bytes.insert(bytes.end(), more.begin(), more.end());
  });
  // An empty object has no range, and some servers refuse one that runs past the end.
  if (range && answer.status == kRangeNotSatisfiable) return fetch_start(url, std::nullopt);
  answer.require_ok();

  uint64_t total = bytes.size();
  if (answer.status == kPartialContent) {
    if (!range) throw Error(Reason::StorageError, "the server sent a part in place of the whole");
    const std::optional<ContentRange> given = parse_content_range(answer.content_range);
    if (!given || given->range != Range{0, bytes.size()}) return fetch_start(url, std::nullopt);
    total = given->total;
  }
  return {std::move(bytes), total, answer.version};
}

size_t fetch_range(const std::string& url, const Start& start, uint64_t offset,
                   std::span<std::byte> into) {
  const auto wrong_range = [] {
    return PassingFault("the server did not send the range asked for");
  };
  const auto changed = [] {
    return Error(Reason::StorageError, "it changed while it was being read");
  };
  size_t count = 0;
  const Answer answer = get(url, Range{offset, into.size()},
                            [&](const Answer& head, std::span<const std::byte> more) {
                              if (head.version != start.version) throw changed();
                              if (more.size() > into.size() - count) throw wrong_range();
                              std::ranges::copy(more, into.begin() + count);
                              count += more.size();
                            });
  if (answer.status == kRangeNotSatisfiable) throw changed();
  answer.require_ok();
  const std::optional<ContentRange> given = parse_content_range(answer.content_range);
  if (given && given->total != start.total) throw changed();
  if (!given || given->range != Range{offset, count}) throw wrong_range();
  return count;
}

Error no_parts() { return {Reason::StorageError, "HTTP cannot take a file in parts"}; }

class HttpDraft final : public Draft {
 public:
  explicit HttpDraft(std::string url) : url_(std::move(url)) {}

  std::string handle() const override { return ""; }
  void write(Pieces pieces) override { pieces_ = pieces; }
  void adopt(const std::vector<std::string>& /*receipts*/) override { throw no_parts(); }

  void publish() override {
    with_retries([&] { put(url_, pieces_).require_ok(); });
    meters().bytes_written += static_cast<int64_t>(total_size(pieces_));
  }

 private:
  std::string url_;
  Pieces pieces_;
};

class HttpScheme final : public Scheme {
 public:
  std::unique_ptr<Source> open(const Uri& uri, Access access) const override {
    Start start;
    with_retries(
        [&] { start = fetch_start(uri.text(), Range{0, RemoteSource::start_bytes(access)}); });
    std::vector<std::byte> bytes = std::exchange(start.bytes, {});
    return std::make_unique<RemoteSource>(start.total, std::move(bytes),
                                          std::bind_front(fetch_range, uri.text(), start), access);
  }

  std::unique_ptr<Draft> begin(const Uri& uri, const Writer& /*writer*/) const override {
    return std::make_unique<HttpDraft>(uri.text());
  }

  std::string write_part(const Uri& /*uri*/, const std::string& /*handle*/, int /*index*/,
                         uint64_t /*offset*/, std::span<const std::byte> /*bytes*/) const override {
    throw no_parts();
  }

  void discard(const Uri& /*uri*/, const std::string& /*handle*/) const override {}
  void discard_earlier(const Uri& /*uri*/, const Writer& /*writer*/,
                       const std::string& /*spared*/) const override {}
  std::optional<std::string> version_of(const Uri& /*uri*/) const override { return ""; }

  // A server that takes PUT need not take DELETE, so only a passing fault counts.
  void remove(const Uri& uri, const std::string& /*version*/) const override {
    with_retries([&] {
      const Answer answer = erase(uri.text());
      if (is_passing(answer.status)) answer.require_ok();
    });
  }
};

}  // namespace
}  // namespace rankrun::storage::http

const rankrun::storage::Scheme* rankrun::storage::rankrun_storage_scheme() {
  static const http::HttpScheme scheme;
  return &scheme;
}
