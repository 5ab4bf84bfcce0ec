// What S3 and HTTP share. tests/storage runs both against servers.

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <istream>

#include "data/storage/copy.h"
#include "data/storage/network.h"
#include "data/storage/ranges.h"

namespace rankrun::storage {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr uint64_t kMiB = 1 << 20;

uint64_t pick(uint64_t low, uint64_t high) {
  return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
}

std::string any_text(size_t size) {
  std::string text(size, '\0');
  for (size_t i = 0; i < size; ++i) text[i] = static_cast<char>(i * 2654435761U >> 11);
  return text;
}

std::vector<std::span<const std::byte>> cut_anywhere(const std::string& text) {
  std::vector<std::span<const std::byte>> pieces;
  auto rest = std::as_bytes(std::span(text));
  for (uint64_t cuts = pick(0, 6); cuts > 0; --cuts) {
    pieces.push_back(rest.first(pick(0, 3) == 0 ? 0 : pick(0, rest.size())));
    rest = rest.subspan(pieces.back().size());
  }
  pieces.push_back(rest);
  return pieces;
}

RC_GTEST_PROP(Parts, CoverTheObjectWithinTheLimitsOfS3, ()) {
  const uint64_t size = pick(0, uint64_t{1} << pick(0, 45));
  const std::vector<Range> parts = split_into_parts(size);
  RC_ASSERT(!parts.empty() && parts.size() <= 10000U);
  uint64_t end = 0;
  for (const Range& part : parts) {
    const bool last = &part == &parts.back();
    if (part.offset != end || part.size > 5120 * kMiB || (!last && part.size < 5 * kMiB)) RC_FAIL();
    if (part.offset % kMiB != 0) RC_FAIL("two parts share a page");
    end += part.size;
  }
  RC_ASSERT(end == size);
}

TEST(Parts, AtTheEdges) {
  EXPECT_THAT(split_into_parts(0), testing::ElementsAre(Range{0, 0}));
  EXPECT_EQ(split_into_parts(8 * kMiB).size(), 1);
  EXPECT_EQ(split_into_parts(8 * kMiB + 1).back(), (Range{8 * kMiB, 1}));
  EXPECT_EQ(split_into_parts(80000 * kMiB).size(), 10000);
  EXPECT_EQ(split_into_parts(80000 * kMiB + 1)[1], (Range{9 * kMiB, 9 * kMiB}));
  EXPECT_EQ(split_into_parts(51200000 * kMiB).back().size, 5120 * kMiB);
  EXPECT_THROW(split_into_parts(51200000 * kMiB + 1), Error);
}

TEST(ContentRange, IsReadStrictly) {
  const ContentRange given = parse_content_range("bytes 10-19/20").value();
  EXPECT_EQ(given.range, (Range{10, 10}));
  EXPECT_EQ(given.total, 20);
  for (const char* text : {"", "bytes */20", "bytes 0-9/*", "bytes 5-4/20", "bytes 0-20/20",
                           "bytes 0-9/20 ", "items 0-9/20", "bytes 0-9/99999999999999999999"}) {
    EXPECT_FALSE(parse_content_range(text)) << text;
  }
}

RC_GTEST_PROP(PiecesBuffer, ReadsAndSeeksAsTheJoinedText, ()) {
  const std::string text = any_text(pick(0, 300));
  const auto pieces = cut_anywhere(text);
  const uint64_t offset = pick(0, text.size());
  const std::string expected = text.substr(offset, pick(0, text.size() - offset));
  PiecesBuffer buffer(pieces, {offset, expected.size()});
  RC_ASSERT(std::cmp_equal(std::streamoff(buffer.pubseekoff(0, std::ios::end)), expected.size()));
  for (int round = 0; round < 4; ++round) {
    const uint64_t start = pick(0, expected.size());
    std::string read(pick(0, 400), '\0');
    const std::string wanted = expected.substr(start, read.size());
    buffer.pubseekpos(start);
    read.resize(buffer.sgetn(read.data(), read.size()));
    RC_ASSERT(read == wanted);
    const std::streamoff position = buffer.pubseekoff(0, std::ios::cur);
    RC_ASSERT(std::cmp_equal(position, start + read.size()));
  }
}

RC_GTEST_PROP(Checksum, IsCrc64NvmeHoweverTheBytesAreCut, ()) {
  const std::string text = "123456789";
  RC_ASSERT(checksum(cut_anywhere(text)) == "ae8b14860a799888");  // The algorithm's check value.
}

RC_GTEST_PROP(RemoteSource, GivesTheBytesAskedForFromAServerThatCapsRanges, ()) {
  static const std::string text = any_text(18 * kMiB);
  const uint64_t size = pick(1, pick(0, 9) == 0 ? text.size() : kMiB);
  const auto object = std::as_bytes(std::span(text)).first(size);
  const uint64_t cap = pick(50000, 20 * kMiB);
  const auto start = object.first(std::min({size, cap, RemoteSource::kWindowBytes}));
  RemoteSource source(size, {start.begin(), start.end()},
                      [&](uint64_t at, std::span<std::byte> to) {
                        if (to.empty() || at + to.size() > size)
                          throw std::logic_error("a range that does not exist");
                        const size_t count = std::min(to.size(), cap);
                        std::memcpy(to.data(), &object[at], count);
                        return count;
                      });
  for (int round = 0; round < 6; ++round) {
    const uint64_t offset = pick(0, size);
    std::string read(pick(0, size - offset) >> pick(0, 2) * 5, '\0');
    source.read(offset, std::as_writable_bytes(std::span(read)));
    RC_ASSERT(text.compare(offset, read.size(), read) == 0);
  }
}

TEST(Backoff, DoublesObeysTheServerAndEnds) {
  EXPECT_EQ(backoff(1, {}, {}), Seconds(0.05));
  EXPECT_EQ(backoff(6, Seconds(3), {}), Seconds(1.6));
  EXPECT_EQ(backoff(7, Seconds(5), {}), std::nullopt);
  EXPECT_EQ(backoff(1, {}, Seconds(4)), Seconds(4));
  EXPECT_EQ(backoff(1, {}, Seconds(3600)), Seconds(30));
  EXPECT_EQ(backoff(2, Seconds(60), {}), Seconds(0.1));
  EXPECT_EQ(backoff(3, Seconds(15), {}), std::nullopt);
}

TEST(RetryAfter, IsSecondsOrADate) {
  const Time noon = parse_time("2030-01-01T12:00:00Z").value();
  EXPECT_EQ(parse_retry_after("7", noon), Seconds(7));
  EXPECT_EQ(parse_retry_after("Tue, 01 Jan 2030 12:00:09 GMT", noon), Seconds(9));
  for (const char* value : {"", "-1", "soon", "Tue, 01 Jan 2030 11:00:00 GMT"}) {
    EXPECT_EQ(parse_retry_after(value, noon), Seconds(0)) << value;
  }
}

TEST(InParallel, RunsEachTaskOnceAndRethrows) {
  std::vector<std::atomic<int>> runs(100);
  in_parallel(runs.size(), [&](size_t i) { ++runs[i]; });
  EXPECT_TRUE(std::ranges::all_of(runs, [](int count) { return count == 1; }));
  const auto fails = [](size_t i) {
    if (i == 50) throw Error(Reason::StorageError, "task 50");
  };
  EXPECT_THAT([&] { in_parallel(100, fails); }, ThrowsMessage<Error>(HasSubstr("task 50")));
}

TEST(Preload, StartsNoThread) {
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  const auto before = threads();
  preload(Uri("s3://bucket/key", "/"));
  preload(Uri("HTTPS://127.0.0.1/key", "/"));
  EXPECT_LE(threads(), before);
  EXPECT_THAT([] { preload(Uri("gs://user:secret@bucket/key?token", "/")); },
              ThrowsMessage<Error>(HasSubstr(R"(gs://bucket/key: the scheme "gs" is not)")));
}

}  // namespace
}  // namespace rankrun::storage
