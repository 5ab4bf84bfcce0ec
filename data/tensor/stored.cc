#include "data/tensor/stored.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "common/base/error.h"

namespace rankrun::inline tensor {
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

template <typename Word>
void swap_words(std::span<std::byte> data) {
  for (size_t at = 0; at < data.size(); at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, &data[at], sizeof word);
    word = std::byteswap(word);
    std::memcpy(&data[at], &word, sizeof word);
  }
}

// The first axis is contiguous in the source and the last one in the target. For each index of the
// axes between them, these two form a matrix, which is transposed in tiles that fit the cache.
template <size_t kSize>
void reverse_axes(const std::byte* from, std::byte* to, const Shape& shape, int64_t count) {
  constexpr int64_t kTile = 32;
  const int64_t rows = shape.front();
  const int64_t columns = shape.back();
  const int64_t planes = count / rows / columns;
  for (int64_t plane = 0; plane < planes; ++plane) {
    int64_t source_plane = 0;
    int64_t rest = plane;
    for (size_t axis = shape.size() - 2; axis > 0; --axis) {
      source_plane = source_plane * shape[axis] + rest % shape[axis];
      rest /= shape[axis];
    }
    for (int64_t top = 0; top < rows; top += kTile) {
      for (int64_t left = 0; left < columns; left += kTile) {
        for (int64_t row = top; row < std::min(top + kTile, rows); ++row) {
          for (int64_t column = left; column < std::min(left + kTile, columns); ++column) {
            std::memcpy(to + ((row * planes + plane) * columns + column) * kSize,
                        from + ((column * planes + source_plane) * rows + row) * kSize, kSize);
          }
        }
      }
    }
  }
}

}  // namespace

void in_order(size_t count, const std::function<void(size_t)>& task) {
  for (size_t index = 0; index < count; ++index) task(index);
}

void check_tensor_count(size_t count) {
  if (count <= kMaxFileTensors) return;
  throw Error(Reason::BadInput, "it holds more than {} tensors, which is the limit; stack them",
              kMaxFileTensors);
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

void swap_byte_order(DType dtype, std::span<std::byte> data) {
  const size_t width = size_of(dtype) / (type_code(dtype).starts_with('c') ? 2 : 1);
  if (width == 2) swap_words<uint16_t>(data);
  if (width == 4) swap_words<uint32_t>(data);
  if (width == 8) swap_words<uint64_t>(data);
  for (size_t at = 0; width == 16 && at < data.size(); at += width) {
    std::ranges::reverse(data.subspan(at, width));
  }
}

bool order_matters(const Shape& shape) {
  return !std::ranges::contains(shape, 0) &&
         std::ranges::count_if(shape, [](int64_t extent) { return extent > 1; }) > 1;
}

void copy_from_column_major(const std::byte* from, const Tensor& to) {
  static constexpr decltype(&reverse_axes<1>) kBySize[] = {reverse_axes<1>,  reverse_axes<2>,
                                                           reverse_axes<4>,  reverse_axes<8>,
                                                           reverse_axes<16>, reverse_axes<32>};
  Shape shape = to.shape;
  std::erase(shape, 1);
  kBySize[std::countr_zero(size_of(to.dtype))](from, to.data.get(), shape, to.element_count());
}

}  // namespace rankrun::inline tensor
