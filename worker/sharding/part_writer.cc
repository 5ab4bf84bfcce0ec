#include "worker/sharding/part_writer.h"

#include <algorithm>

#include "worker/storage/checksum.h"

namespace rankrun {

void PartWriter::write(int index, storage::Range range, Buffer bytes) {
  constexpr size_t kMostAtOnce = 4;
  if (writing_.size() == kMostAtOnce) await_oldest();
  writing_.push_back(std::async(std::launch::async, [this, index, range, owner = std::move(bytes)] {
    const std::span<const std::byte> data(owner.get(), range.size);
    return WrittenPart{index, range.size, storage::crc_of({&data, 1}),
                       storage::write_part(uri_, handle_, index, range.offset, data)};
  }));
}

void PartWriter::await_oldest() {
  std::future<WrittenPart> oldest = std::move(writing_.front());
  writing_.pop_front();
  written_.push_back(oldest.get());
}

std::vector<WrittenPart> PartWriter::finish() {
  while (!writing_.empty()) await_oldest();
  return std::move(written_);
}

SealedFile seal(std::vector<WrittenPart> parts) {
  std::ranges::sort(parts, {}, &WrittenPart::index);
  std::vector<std::string> receipts;
  uint64_t size = 0;
  uint64_t crc = 0;
  for (WrittenPart& part : parts) {
    receipts.push_back(std::move(part.receipt));
    crc = storage::join_crcs(crc, part.crc, part.size);
    size += part.size;
  }
  return {size, storage::checksum(crc), std::move(receipts)};
}

}  // namespace rankrun
