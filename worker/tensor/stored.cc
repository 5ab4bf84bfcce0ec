#include "worker/tensor/stored.h"

#include <cstring>

#include "worker/tensor/layout.h"

namespace rankrun {
namespace {

constexpr uint64_t kLongestRead = 4 << 20;

// A range of the tensor's data, and the range of the box's bytes within it.
struct Reading {
  uint64_t from = 0;
  uint64_t to = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
};

std::vector<Reading> plan_readings(const Runs& runs) {
  std::vector<Reading> readings;
  runs.visit(0, runs.size(), [&](uint64_t offset, uint64_t own, uint64_t length) {
    if (readings.empty() || offset - readings.back().to > kLongestReadGap ||
        offset + length - readings.back().from > kLongestRead) {
      // One run is read by one call, which storage spreads by itself.
      for (; length > kLongestRead && !runs.is_contiguous(); length -= kLongestRead) {
        readings.push_back({offset, offset + kLongestRead, own, own + kLongestRead});
        offset += kLongestRead;
        own += kLongestRead;
      }
      readings.push_back({.from = offset, .begin = own});
    }
    readings.back().to = offset + length;
    readings.back().end = own + length;
  });
  return readings;
}

Shape reversed(const Shape& shape) { return {shape.rbegin(), shape.rend()}; }

}  // namespace

void in_order(size_t count, const std::function<void(size_t)>& task) {
  for (size_t index = 0; index < count; ++index) task(index);
}

Tensor read_box(const StoredTensor& stored, const Box& box, const ReadAt& read,
                const Allocate& allocate, const Spread& spread) {
  const NpyLayout& layout = stored.layout;
  const size_t element = size_of(layout.dtype);
  const Runs runs = layout.fortran_order ? Runs(reversed(layout.shape),
                                                {reversed(box.start), reversed(box.shape)}, element)
                                         : Runs(layout.shape, box, element);
  Tensor tensor{layout.dtype, box.shape, allocate(runs.size())};
  const bool reorder = layout.fortran_order && order_matters(box.shape);
  const Buffer data = reorder ? allocate_host(runs.size()) : tensor.data;

  const std::vector<Reading> readings = plan_readings(runs);
  spread(readings.size(), [&](size_t index) {
    const auto [from, to, begin, end] = readings[index];
    if (to - from == end - begin)
      return read(stored.offset + from, {data.get() + begin, to - from});
    const Buffer block = allocate_host(to - from);
    read(stored.offset + from, {block.get(), to - from});
    runs.visit(begin, end, [&](uint64_t offset, uint64_t own, uint64_t length) {
      std::memcpy(data.get() + own, block.get() + (offset - from), length);
    });
  });
  if (layout.big_endian) swap_byte_order(layout.dtype, {data.get(), runs.size()});
  if (reorder) copy_from_column_major(data.get(), tensor);
  return tensor;
}

}  // namespace rankrun
