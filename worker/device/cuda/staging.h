#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include <cuda_runtime_api.h>

namespace rankrun {

// Moves data between ordinary host memory and the GPU through two pinned buffers, so that the CPU
// fills or drains one while the other crosses the bus. Both calls return when the data has arrived.
class Staging {
 public:
  explicit Staging(cudaStream_t stream);

  void upload(const std::byte* host, std::byte* gpu, size_t bytes);
  void download(const std::byte* gpu, std::byte* host, size_t bytes);

 private:
  struct Slot {
    std::unique_ptr<void, decltype(&cudaFreeHost)> memory{nullptr, cudaFreeHost};
    std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> copied{nullptr, cudaEventDestroy};
  };

  // The slot for the chunk at `offset`, once its last copy over the bus is done.
  Slot& ready_slot(size_t offset);
  void start_copy(void* to, const void* from, size_t bytes, Slot& slot);

  cudaStream_t stream_;
  std::array<Slot, 2> slots_;
};

}  // namespace rankrun
