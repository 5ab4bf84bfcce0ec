#include "data/sharding/assembly.h"

#include <algorithm>
#include <cstring>

#include "data/storage/archive.h"
#include "data/storage/copy.h"

namespace rankrun::sharding {

Assembly::Assembly(FileFormat format, const Mesh& mesh, const std::vector<SpreadTensor>& tensors)
    : is_zip_(format == FileFormat::Npz) {
  for (const SpreadTensor& each : tensors) tensors_.push_back({each.key, each.joined.type});
  layout_ = lay_out(format, tensors_);
  for (size_t index = 0; index < layout_.keys.size(); ++index) {
    tensors_[index].key = layout_.keys[index];
  }
  for (const auto& [header, index, offset] : layout_.sections) {
    const auto& [key, sharding, joined] = tensors[index];
    for (const auto& [rank, box] : holders_of(mesh, sharding, joined)) {
      holdings_.push_back({rank, index, offset + header.size(),
                           Runs(joined.type.shape, box, size_of(joined.type.dtype))});
    }
  }
}

Portion Assembly::Holding::within(storage::Range part) const {
  const auto before = [this](uint64_t offset) {
    return offset <= start ? 0 : runs.bytes_before(offset - start);
  };
  const uint64_t begin = before(part.offset);
  return {rank, tensor, begin, before(part.offset + part.size) - begin};
}

std::vector<const Assembly::Holding*> Assembly::holdings_in(storage::Range part) const {
  std::vector<const Holding*> found;
  for (const Holding& holding : holdings_) {
    if (holding.within(part).size > 0) found.push_back(&holding);
  }
  return found;
}

void Assembly::write(std::optional<int> rank, Courier& courier, PartWriter& writer) const {
  if (is_zip_) return write_zip(rank, courier, writer);
  make_parts(rank, courier, std::bind_front(&PartWriter::write, &writer));
}

// Parts that need others' bytes come first, in one order on all ranks. So no two ranks wait for
// each other, and none waits while another writes what is its own.
void Assembly::make_parts(std::optional<int> rank, Courier& courier, const Emit& emit) const {
  const std::vector<storage::Range> parts = storage::split_into_parts(layout_.size);
  std::vector<const Holding*> own;
  for (const Holding& holding : holdings_) {
    if (holding.rank == rank) own.push_back(&holding);
  }
  std::vector<int> unshared;
  for (int index = 0; index < std::ssize(parts); ++index) {
    const storage::Range part = parts[index];
    const auto is_in_part = [&](const Holding* holding) { return holding->within(part).size > 0; };
    if (rank > 0 && std::ranges::none_of(own, is_in_part)) continue;

    const std::vector<const Holding*> holdings = holdings_in(part);
    const int maker = is_zip_ || holdings.empty() ? 0 : holdings[index % holdings.size()]->rank;
    const auto is_makers = [&](const Holding* holding) { return holding->rank == maker; };
    if (rank && rank != maker) {
      for (const Holding* holding : own) {
        if (is_in_part(holding)) courier.send(holding->within(part), maker);
      }
    } else if (rank && !is_zip_ && std::ranges::all_of(holdings, is_makers)) {
      unshared.push_back(index);
    } else {
      emit(index, part, fill(part, holdings, courier));
    }
  }
  for (const int index : unshared) {
    emit(index, parts[index], fill(parts[index], holdings_in(parts[index]), courier));
  }
}

Buffer Assembly::fill(storage::Range part, const std::vector<const Holding*>& holdings,
                      Courier& courier) const {
  Buffer bytes = allocate_host(part.size);
  for (const auto& [header, tensor, offset] : layout_.sections) {
    const uint64_t begin = std::max(offset, part.offset);
    const uint64_t end = std::min(offset + header.size(), part.offset + part.size);
    if (begin >= end) continue;
    std::memcpy(bytes.get() + (begin - part.offset), &header[begin - offset], end - begin);
  }
  for (const Holding* holding : holdings) {
    const Portion portion = holding->within(part);
    const Buffer packed = holding->runs.is_contiguous() ? nullptr : allocate_host(portion.size);
    if (packed) courier.bring(portion, {packed.get(), portion.size});
    holding->runs.visit(portion.offset, portion.offset + portion.size,
                        [&](uint64_t offset, uint64_t own, uint64_t length) {
                          std::byte* place = bytes.get() + (holding->start + offset - part.offset);
                          if (!packed) return courier.bring(portion, {place, length});
                          std::memcpy(place, packed.get() + (own - portion.offset), length);
                        });
  }
  return bytes;
}

void Assembly::write_zip(std::optional<int> rank, Courier& courier, PartWriter& writer) const {
  if (rank > 0) return make_parts(rank, courier, {});

  // The container's own bytes are few, and the file's size is not known beforehand.
  constexpr uint64_t kRoomForContainer = 8 << 20;
  const uint64_t part_bytes = storage::split_into_parts(layout_.size + kRoomForContainer)[0].size;
  int index = 0;
  Buffer part;
  uint64_t filled = 0;
  const auto flush = [&] {
    writer.write(index, {index * part_bytes, std::exchange(filled, 0)}, std::exchange(part, {}));
    ++index;
  };
  const auto zip = storage::write_zip(layout_.members, [&](std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      if (filled == part_bytes) flush();
      if (!part) part = allocate_host(part_bytes);
      const size_t count = std::min<uint64_t>(bytes.size(), part_bytes - filled);
      std::memcpy(part.get() + filled, bytes.data(), count);
      filled += count;
      bytes = bytes.subspan(count);
    }
  });
  make_parts(rank, courier, [&](int /*index*/, storage::Range range, const Buffer& bytes) {
    zip->write({bytes.get(), range.size});
  });
  zip->finish();
  flush();
}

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

}  // namespace rankrun::sharding
