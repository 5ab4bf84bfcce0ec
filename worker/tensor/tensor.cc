#include "worker/tensor/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include <fmt/ranges.h>

#include "operator/base/error.h"

namespace rankrun {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

}  // namespace

int64_t Tensor::element_count() const {
  return std::ranges::fold_left(shape, int64_t{1}, std::multiplies());
}

size_t Tensor::byte_count() const { return element_count() * size_of(dtype); }

Buffer allocate_host(size_t bytes) {
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (::posix_memalign(&memory, huge ? kHugePage : kCacheLine, std::max<size_t>(bytes, 1)) != 0) {
    throw Error(Reason::OutOfMemory, "cannot allocate {} bytes of host memory", bytes);
  }
  // One page fault for each 2 MiB instead of 512. A kernel without huge pages declines, harmlessly.
  if (huge) ::madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

std::string describe(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::string describe(const Tensor& tensor) {
  return fmt::format("{} {}", name_of(tensor.dtype), describe(tensor.shape));
}

}  // namespace rankrun
