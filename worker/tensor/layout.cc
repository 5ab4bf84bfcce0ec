#include "worker/tensor/layout.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace rankrun {
namespace {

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

}  // namespace rankrun
