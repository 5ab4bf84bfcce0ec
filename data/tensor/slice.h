#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "data/tensor/tensor.h"

namespace rankrun::inline tensor {

// A rectangular part of a tensor.
struct Box {
  Shape start;
  Shape shape;

  bool operator==(const Box&) const = default;
};

inline Box whole_box(const Shape& shape) { return {Shape(shape.size()), shape}; }

// As NumPy indexes it: "[0:4, :]".
std::string describe(const Box& box, const Shape& whole);

// Where a box's bytes lie among those of its whole, row-major tensor: in runs of one length. Both
// keep one order, so any range of the whole holds one range of the box's own bytes.
class Runs {
 public:
  Runs(const Shape& whole, const Box& box, size_t element_bytes);

  uint64_t size() const { return count_ * run_bytes_; }
  bool is_contiguous() const { return count_ <= 1; }

  // How many of the box's bytes come before this offset in the whole.
  uint64_t bytes_before(uint64_t offset) const;

  // Calls visit(offset in the whole, offset in the box, length) over a range of the box's bytes.
  void visit(uint64_t begin, uint64_t end, const auto& visit) const {
    while (begin < end) {
      // Within the innermost level the runs follow in equal steps.
      uint64_t run = begin / run_bytes_;
      uint64_t offset = offset_of(run);
      uint64_t skip = begin % run_bytes_;
      const auto [count, stride] = levels_.empty() ? Level{1, 0} : levels_.front();
      for (run %= count; run < count && begin < end; ++run, offset += stride, skip = 0) {
        const uint64_t length = std::min(run_bytes_ - skip, end - begin);
        visit(offset + skip, begin, length);
        begin += length;
      }
    }
  }

 private:
  struct Level {
    uint64_t count;
    uint64_t stride;
  };

  uint64_t offset_of(uint64_t run) const;

  uint64_t first_ = 0;
  uint64_t run_bytes_;
  uint64_t count_ = 1;
  std::vector<Level> levels_;  // Innermost first.
};

}  // namespace rankrun::inline tensor
