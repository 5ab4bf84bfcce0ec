#include "worker/protocol/wire.h"

#include <algorithm>
#include <bit>

#include "worker/protocol/rank_runs.h"

namespace rankrun::worker::inline protocol {
namespace {

static_assert(std::endian::native == std::endian::little);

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
  write(bytes, runs_of(ranks));
}

void wire::read(std::string_view& bytes, std::vector<int>& ranks) {
  ranks = ranks_in(take<std::vector<RankRun>>(bytes));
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
