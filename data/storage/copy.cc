#include "data/storage/copy.h"

#include <aws/checksums/crc.h>
#include <fmt/format.h>

#include "common/base/threads.h"
#include "data/storage/network.h"
#include "data/storage/ranges.h"

namespace rankrun::storage {

uint64_t crc_of(Pieces pieces) {
  uint64_t crc = 0;
  for (const std::span<const std::byte> piece : pieces) {
    if (piece.empty()) continue;
    crc = aws_checksums_crc64nvme_ex(reinterpret_cast<const uint8_t*>(piece.data()), piece.size(),
                                     crc);
  }
  return crc;
}

uint64_t join_crcs(uint64_t first, uint64_t second, uint64_t second_size) {
  return aws_checksums_crc64nvme_combine(first, second, second_size);
}

std::string checksum(uint64_t crc) { return fmt::format("{:016x}", crc); }

std::string checksum(const Uri& uri) {
  const std::unique_ptr<Source> source = open(uri);
  std::vector<std::byte> buffer(std::min(source->size(), kPartBytes));
  uint64_t crc = 0;
  for (uint64_t offset = 0; offset < source->size(); offset += buffer.size()) {
    buffer.resize(std::min<uint64_t>(buffer.size(), source->size() - offset));
    source->read(offset, buffer);
    crc = aws_checksums_crc64nvme_ex(reinterpret_cast<uint8_t*>(buffer.data()), buffer.size(), crc);
  }
  return checksum(crc);
}

std::string read_whole(const Uri& uri) {
  const std::unique_ptr<Source> source = open(uri);
  std::string text(source->size(), '\0');
  source->read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

void for_each_file(const std::vector<uint64_t>& sizes, const std::function<void(size_t)>& task) {
  constexpr auto kThreads = std::to_array<size_t>({kMaxSmallTransfers, kMaxConnections, 1});
  std::array<std::vector<size_t>, kThreads.size()> kinds;
  for (size_t index = 0; const uint64_t size : sizes) {
    kinds.at(size <= kSmallFileBytes ? 0 : size <= kPartBytes ? 1 : 2).push_back(index++);
  }
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    on_threads(kThreads[kind], kinds[kind].size(), [&](size_t i) { task(kinds[kind][i]); });
  }
}

Copy stage_copy(const Uri& from, const Uri& to, const Writer& writer,
                const std::function<void()>& between_parts) {
  const std::unique_ptr<Source> source = open(from, Access::Sparse);
  Copy copy{.staged = stage_parts(to, writer), .size = source->size()};
  const std::vector<Range> parts = split_into_parts(copy.size);
  std::vector<std::string> receipts(parts.size());
  std::vector<uint64_t> crcs(parts.size());
  in_parallel(parts.size(), [&](size_t i) {
    between_parts();
    std::vector<std::byte> buffer(parts[i].size);
    source->read(parts[i].offset, buffer);
    const std::span<const std::byte> bytes = buffer;
    crcs[i] = crc_of({&bytes, 1});
    receipts[i] =
        write_part(to, copy.staged->handle(), static_cast<int>(i), parts[i].offset, bytes);
  });
  copy.staged->adopt(receipts);

  uint64_t crc = crcs.front();
  for (size_t i = 1; i < parts.size(); ++i) crc = join_crcs(crc, crcs[i], parts[i].size);
  copy.checksum = checksum(crc);
  return copy;
}

}  // namespace rankrun::storage
