#include "data/tensor/slice.h"

#include <ranges>

#include <fmt/ranges.h>

namespace rankrun::inline tensor {

std::string describe(const Box& box, const Shape& whole) {
  std::vector<std::string> ranges;
  for (const auto [start, extent, all] : std::views::zip(box.start, box.shape, whole)) {
    ranges.push_back(extent == all ? ":" : fmt::format("{}:{}", start, start + extent));
  }
  return ranges.empty() ? "[...]" : fmt::format("[{}]", fmt::join(ranges, ", "));
}

Runs::Runs(const Shape& whole, const Box& box, size_t element_bytes) : run_bytes_(element_bytes) {
  uint64_t stride = element_bytes;
  for (size_t axis = whole.size(); axis-- > 0; stride *= whole[axis]) {
    const auto extent = static_cast<uint64_t>(box.shape[axis]);
    first_ += box.start[axis] * stride;
    if (run_bytes_ == stride && levels_.empty()) {
      run_bytes_ *= extent;
    } else if (extent != 1) {
      levels_.push_back({extent, stride});
      count_ *= extent;
    }
  }
}

uint64_t Runs::offset_of(uint64_t run) const {
  uint64_t offset = first_;
  for (const auto [count, stride] : levels_) {
    offset += run % count * stride;
    run /= count;
  }
  return offset;
}

uint64_t Runs::bytes_before(uint64_t offset) const {
  if (size() == 0 || offset <= first_) return 0;
  uint64_t run = 0;  // The last that starts before the offset.
  uint64_t rest = offset - first_;
  for (const auto [count, stride] : levels_ | std::views::reverse) {
    const uint64_t index = std::min(rest / stride, count - 1);
    run = run * count + index;
    rest -= index * stride;
  }
  return run * run_bytes_ + std::min(rest, run_bytes_);
}

}  // namespace rankrun::inline tensor
