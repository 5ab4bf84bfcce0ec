#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "worker/device/cuda/driver.h"
#include "worker/device/device.h"

namespace rankrun::worker::inline device {

// Each mark is an event, which is used again once the stream has passed it.
class EventMarks final : public StreamMarks {
 public:
  explicit EventMarks(const Stream& stream) : stream_(stream) {}

  uint64_t mark() override;
  uint64_t passed() override;

 private:
  Event spare_event();
  void collect();

  const Stream& stream_;
  std::mutex mutex_;
  std::deque<Event> ahead_;
  std::vector<Event> spare_;
  uint64_t passed_ = 0;
};

// Moves data between ordinary host memory and the GPU through two pinned buffers, so that the CPU
// fills or drains one while the other crosses the bus. Both calls return when the data has arrived.
// The stream's context must be current.
class Staging {
 public:
  explicit Staging(CUstream stream);

  void upload(const std::byte* host, std::byte* gpu, size_t bytes);
  void download(const std::byte* gpu, std::byte* host, size_t bytes);

 private:
  struct Slot {
    std::unique_ptr<void, decltype(&cuMemFreeHost)> memory{nullptr, cuMemFreeHost};
    Event copied = new_event();
  };

  // The slot for the chunk at `offset`, once its last copy over the bus is done.
  Slot& ready_slot(size_t offset);
  void start_copy(void* to, const void* from, size_t bytes, Slot& slot);

  CUstream stream_;
  std::array<Slot, 2> slots_;
};

}  // namespace rankrun::worker::inline device
