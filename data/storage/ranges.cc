#include "data/storage/ranges.h"

#include <algorithm>
#include <charconv>
#include <ios>

#include "common/base/error.h"

namespace rankrun::storage {

std::vector<Range> split_into_parts(uint64_t size) {
  // An NFS client writes whole pages, so pods that shared one would overwrite each other's bytes.
  constexpr uint64_t kBlockBytes = uint64_t{1} << 20;
  if (size > kMaxParts * kMaxPartBytes) {
    throw Error(Reason::StorageError, "it has {} bytes, and the limit is {}", size,
                kMaxParts * kMaxPartBytes);
  }
  const uint64_t blocks = (size + kMaxParts * kBlockBytes - 1) / (kMaxParts * kBlockBytes);
  const uint64_t part = std::max(kPartBytes, blocks * kBlockBytes);
  std::vector<Range> parts;
  for (uint64_t offset = 0; offset < size || parts.empty(); offset += part) {
    parts.push_back({offset, std::min(part, size - offset)});
  }
  return parts;
}

std::optional<ContentRange> parse_content_range(std::string_view text) {
  const auto number_after = [&](std::string_view prefix, uint64_t& value) {
    if (!text.starts_with(prefix)) return false;
    const auto [end, error] =
        std::from_chars(text.data() + prefix.size(), text.data() + text.size(), value);
    text.remove_prefix(end - text.data());
    return error == std::errc();
  };
  uint64_t first = 0;
  uint64_t last = 0;
  uint64_t total = 0;
  const bool parsed =
      number_after("bytes ", first) && number_after("-", last) && number_after("/", total);
  if (!parsed || !text.empty() || first > last || last >= total) return std::nullopt;
  return ContentRange{{first, last - first + 1}, total};
}

uint64_t total_size(Pieces pieces) {
  uint64_t size = 0;
  for (const std::span<const std::byte> piece : pieces) size += piece.size();
  return size;
}

PiecesBuffer::int_type PiecesBuffer::underflow() {
  if (next_ == range_.size) return traits_type::eof();
  uint64_t skip = range_.offset + next_;
  auto piece = pieces_.begin();
  for (; skip >= piece->size(); ++piece) skip -= piece->size();
  const uint64_t count = std::min(piece->size() - skip, range_.size - next_);
  // A get area is not const, though nothing writes to it.
  char* begin = const_cast<char*>(reinterpret_cast<const char*>(piece->data())) + skip;
  setg(begin, begin, begin + count);
  next_ += count;
  return traits_type::to_int_type(*begin);
}

PiecesBuffer::pos_type PiecesBuffer::seekoff(off_type offset, std::ios::seekdir from,
                                             std::ios::openmode which) {
  if (from == std::ios::cur) offset += next_ - (egptr() - gptr());
  if (from == std::ios::end) offset += range_.size;
  return seekpos(offset, which);
}

PiecesBuffer::pos_type PiecesBuffer::seekpos(pos_type position, std::ios::openmode /*which*/) {
  const off_type offset = position;
  if (offset < 0 || std::cmp_greater(offset, range_.size)) return -1;
  next_ = offset;
  setg(nullptr, nullptr, nullptr);
  return position;
}

}  // namespace rankrun::storage
