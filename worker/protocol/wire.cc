#include "worker/protocol/wire.h"

#include <algorithm>
#include <bit>

#include "common/api/limits.h"

namespace rankrun::worker::inline protocol {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Run {
  int first = 0;
  int step = 0;
  int count = 0;
};

void check_size(size_t size, size_t limit) {
  if (size > limit) {
    throw Error(Reason::SystemError, "a message of {} bytes is past the limit of {}", size, limit);
  }
}

}  // namespace

Error wire::malformed() { return {Reason::SystemError, "received a malformed message"}; }

std::string_view wire::take_bytes(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) throw malformed();
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

void wire::write(std::string& bytes, const std::vector<int>& ranks) {
  std::vector<Run> runs;
  for (const int rank : ranks) {
    Run* last = runs.empty() ? nullptr : &runs.back();
    if (last != nullptr && last->count == 1) last->step = rank - last->first;
    if (last != nullptr && rank == last->first + last->count * last->step) {
      ++last->count;
    } else {
      runs.push_back({rank, 0, 1});
    }
  }
  write(bytes, runs);
}

void wire::read(std::string_view& bytes, std::vector<int>& ranks) {
  for (const auto [first, step, count] : take<std::vector<Run>>(bytes)) {
    if (count > kMaxRanks - std::ssize(ranks)) throw malformed();
    for (int64_t index = 0; index < count; ++index) {
      const int64_t rank = first + index * step;
      if (rank < 0 || rank >= kMaxRanks) throw malformed();
      ranks.push_back(static_cast<int>(rank));
    }
  }
}

void wire::write(std::string& bytes, const Failure& failure) {
  const Failure shown = presentable(failure);
  std::apply([&](const auto&... fields) { (write(bytes, fields), ...); }, fields_of(shown));
}

void wire::read(std::string_view& bytes, Failure& failure) {
  std::apply([&](auto&... fields) { (read(bytes, fields), ...); }, fields_of(failure));
  if (!std::ranges::contains(all_reasons(), failure.reason)) throw malformed();
}

std::string framed(const std::string& bytes) {
  check_size(bytes.size(), kMaxMessageBytes);
  return encode(bytes);
}

std::optional<std::string_view> take_frame(std::string_view& bytes, size_t limit) {
  if (bytes.size() < sizeof(uint32_t)) return std::nullopt;
  std::string_view rest = bytes;
  const auto size = wire::take<uint32_t>(rest);
  check_size(size, limit);
  if (rest.size() < size) return std::nullopt;
  bytes = rest.substr(size);
  return rest.substr(0, size);
}

}  // namespace rankrun::worker::inline protocol
