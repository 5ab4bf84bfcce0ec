#include "worker/device/cuda/stream.h"

#include <algorithm>
#include <cstring>

namespace rankrun::worker::inline device {
namespace {

constexpr size_t kEventsBeforeReuse = 64;

constexpr size_t kChunk = size_t{4} << 20;

}  // namespace

uint64_t EventMarks::mark() {
  const Stream::Current current(stream_);
  // An event that a graph captures does not happen.
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  cuStreamIsCapturing(stream_.get(), &capture);
  Event event = capture == CU_STREAM_CAPTURE_STATUS_NONE ? spare_event() : nullptr;
  // Without the lock: this waits for as long as the stream's queue is full.
  const bool is_recorded = event && cuEventRecord(event.get(), stream_.get()) == CUDA_SUCCESS;
  const std::lock_guard lock(mutex_);
  if (is_recorded) ahead_.push_back(std::move(event));
  return passed_ + ahead_.size();
}

uint64_t EventMarks::passed() {
  const Stream::Current current(stream_);
  const std::lock_guard lock(mutex_);
  collect();
  return passed_;
}

Event EventMarks::spare_event() {
  const std::lock_guard lock(mutex_);
  if (spare_.empty() && ahead_.size() >= kEventsBeforeReuse) collect();
  if (spare_.empty()) {
    CUevent made{};
    cuEventCreate(&made, CU_EVENT_DISABLE_TIMING);
    return Event(made);
  }
  Event event = std::move(spare_.back());
  spare_.pop_back();
  return event;
}

void EventMarks::collect() {
  // In the default mode, a query spoils the graph that any other thread is capturing.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cuThreadExchangeStreamCaptureMode(&mode);
  for (; !ahead_.empty() && cuEventQuery(ahead_.front().get()) == CUDA_SUCCESS; ++passed_) {
    spare_.push_back(std::move(ahead_.front()));
    ahead_.pop_front();
  }
  cuThreadExchangeStreamCaptureMode(&mode);
}

Staging::Staging(CUstream stream) : stream_(stream) {
  for (Slot& slot : slots_) {
    void* memory = nullptr;
    check_cuda(cuMemAllocHost(&memory, kChunk), "allocate pinned memory");
    slot.memory.reset(memory);
  }
}

void Staging::upload(const std::byte* host, std::byte* gpu, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += kChunk) {
    const size_t size = std::min(kChunk, bytes - offset);
    Slot& slot = ready_slot(offset);
    std::memcpy(slot.memory.get(), host + offset, size);
    start_copy(gpu + offset, slot.memory.get(), size, slot);
  }
  check_cuda(cuStreamSynchronize(stream_), "copy to the GPU");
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
  check_cuda(cuEventSynchronize(slot.copied.get()), "copy between the host and the GPU");
  return slot;
}

void Staging::start_copy(void* to, const void* from, size_t bytes, Slot& slot) {
  check_cuda(cuMemcpyAsync(address(to), address(from), bytes, stream_),
             "copy between the host and the GPU");
  check_cuda(cuEventRecord(slot.copied.get(), stream_), "record a CUDA event");
}

}  // namespace rankrun::worker::inline device
