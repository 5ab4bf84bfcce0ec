#include "worker/device/cuda/staging.h"

#include <algorithm>
#include <cstring>

#include "worker/device/cuda/check.h"

namespace rankrun {
namespace {

constexpr size_t kChunk = size_t{4} << 20;

}  // namespace

Staging::Staging(cudaStream_t stream) : stream_(stream) {
  for (Slot& slot : slots_) {
    void* memory = nullptr;
    check_cuda(cudaMallocHost(&memory, kChunk), "allocate pinned memory");
    slot.memory.reset(memory);
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create a CUDA event");
    slot.copied.reset(event);
  }
}

void Staging::upload(const std::byte* host, std::byte* gpu, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += kChunk) {
    const size_t size = std::min(kChunk, bytes - offset);
    Slot& slot = ready_slot(offset);
    std::memcpy(slot.memory.get(), host + offset, size);
    start_copy(gpu + offset, slot.memory.get(), size, slot);
  }
  check_cuda(cudaStreamSynchronize(stream_), "copy to the GPU");
}

void Staging::download(const std::byte* gpu, std::byte* host, size_t bytes) {
  const auto fetch = [&](size_t offset) {
    if (offset >= bytes) return;
    Slot& slot = ready_slot(offset);
    start_copy(slot.memory.get(), gpu + offset, std::min(kChunk, bytes - offset), slot);
  };
  fetch(0);
  for (size_t offset = 0; offset < bytes; offset += kChunk) {
    fetch(offset + kChunk);
    std::memcpy(host + offset, ready_slot(offset).memory.get(), std::min(kChunk, bytes - offset));
  }
}

Staging::Slot& Staging::ready_slot(size_t offset) {
  Slot& slot = slots_[offset / kChunk % slots_.size()];
  check_cuda(cudaEventSynchronize(slot.copied.get()), "copy between the host and the GPU");
  return slot;
}

void Staging::start_copy(void* to, const void* from, size_t bytes, Slot& slot) {
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_),
             "copy between the host and the GPU");
  check_cuda(cudaEventRecord(slot.copied.get(), stream_), "record a CUDA event");
}

}  // namespace rankrun
