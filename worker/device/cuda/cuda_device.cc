// The cuda plugin.

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>

#include "common/base/text.h"
#include "worker/device/cuda/driver.h"
#include "worker/device/cuda/stream.h"
#include "worker/device/device.h"

// The header gives this name to a version that only drivers for CUDA 12.8 and later have.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float*, CUevent, CUevent);  // NOLINT(readability-*)

namespace rankrun::worker::inline device {
namespace {

int gpu_count() {
  int count = 0;
  CUresult status = cuInit(0);
  if (status == CUDA_SUCCESS) status = cuDeviceGetCount(&count);
  if (count > 0) return count;
  if (status == CUDA_SUCCESS || status == CUDA_ERROR_NO_DEVICE) {
    throw no_gpu("the NVIDIA driver shows none; see CUDA_VISIBLE_DEVICES");
  }
  throw no_gpu("the NVIDIA driver does not start: " + describe(status));
}

CUdevice gpu_numbered(int ordinal) {
  CUdevice gpu{};
  check_cuda(cuDeviceGet(&gpu, ordinal), "find it");
  return gpu;
}

// Pins first, so that the context's threads and the pinned buffers are near the GPU too.
std::shared_ptr<Stream> open_stream(CUdevice gpu) {
  std::array<char, 32> bus_id{};
  check_cuda(cuDeviceGetPCIBusId(bus_id.data(), bus_id.size(), gpu), "locate it");
  pin_near_pci_device(bus_id.data());
  auto stream = std::make_shared<Stream>(gpu);

  // Freed memory stays in the pool, instead of going back to the driver at every wait. A GPU
  // without pools can still serve a command.
  uint64_t keep = std::numeric_limits<uint64_t>::max();
  if (CUmemoryPool pool{}; cuDeviceGetDefaultMemPool(&pool, gpu) == CUDA_SUCCESS) {
    check_cuda(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep),
               "configure its memory pool");
  }
  return stream;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(int ordinal, int count) : ordinal_(ordinal), count_(count) {}

  DeviceKind kind() const override { return DeviceKind::Cuda; }
  int ordinal() const override { return ordinal_; }
  int count() const override { return count_; }
  void* stream() const override { return stream_->get(); }
  StreamMarks* marks() override { return &marks_; }

  std::string description() const override {
    std::array<char, 256> name{};
    cuDeviceGetName(name.data(), name.size(), gpu_);
    return fmt::format("cuda:{} ({})", ordinal_, name.data());
  }

  std::string uuid() const override {
    CUuuid id{};
    cuDeviceGetUuid(&id, gpu_);
    const auto digits = [&](size_t first, size_t count) {
      const std::span bytes(reinterpret_cast<const uint8_t*>(id.bytes) + first, count);
      return fmt::format("{:02x}", fmt::join(bytes, ""));
    };
    return fmt::format("GPU-{}-{}-{}-{}-{}", digits(0, 4), digits(4, 2), digits(6, 2), digits(8, 2),
                       digits(10, 6));
  }

  Tensor allocate(DType dtype, const Shape& shape) override {
    const Stream::Current current(*stream_);
    Tensor tensor{.dtype = dtype, .shape = shape, .device = DeviceKind::Cuda};
    const size_t bytes = std::max<size_t>(tensor.byte_count(), 1);
    CUdeviceptr memory{};
    if (const CUresult status = cuMemAllocAsync(&memory, bytes, stream_->get())) {
      check_cuda(status, fmt::format("allocate {} bytes on GPU {}", bytes, ordinal_));
    }
    tensor.data = {std::bit_cast<std::byte*>(memory), [stream = stream_](std::byte* data) {
                     const Stream::Current freeing(*stream);
                     cuMemFreeAsync(address(data), stream->get());
                   }};
    return tensor;
  }

  void copy(const Tensor& from, const Tensor& to) override {
    const Stream::Current current(*stream_);
    const size_t bytes = from.byte_count();
    if (bytes == 0 || from.data == to.data) {
      synchronize();
    } else if (from.device != to.device) {
      to.device == DeviceKind::Cuda ? staging_.upload(from.data.get(), to.data.get(), bytes)
                                    : staging_.download(from.data.get(), to.data.get(), bytes);
    } else if (to.device == DeviceKind::Cuda) {
      check_cuda(
          cuMemcpyAsync(address(to.data.get()), address(from.data.get()), bytes, stream_->get()),
          "copy a tensor");
      synchronize();
    } else {
      synchronize();
      std::memcpy(to.data.get(), from.data.get(), bytes);
    }
  }

  bool idle() override {
    const CUresult status = query();
    if (status == CUDA_ERROR_NOT_READY) return false;
    check_cuda(status, "finish the work on the GPU");
    return true;
  }

  void synchronize() override {
    const Stream::Current current(*stream_);
    check_cuda(cuStreamSynchronize(stream_->get()), "finish the work on the GPU");
  }

  double time(const std::function<void()>& work) override {
    const Event start = record_time();
    work();
    const Event end = record_time();
    synchronize();
    const Stream::Current current(*stream_);
    float milliseconds = 0;
    check_cuda(cuEventElapsedTime(&milliseconds, start.get(), end.get()), "read the GPU's clock");
    return milliseconds / 1000.0;
  }

  // A hardware fault spoils the context, whichever library met it first.
  Error explain(const Error& error) override {
    if (error.reason() == Reason::DeviceError) return error;
    if (const CUresult status = query(); is_hardware_fault(status)) {
      return {Reason::DeviceError, "{} has failed: {}; {}", description(), describe(status),
              error.what()};
    }
    std::string message = error.what();
    if (lower(message).contains("cuda")) {
      message.insert(std::min(message.find('\n'), message.size()), shortcoming());
    }
    return {error.reason(), "{}", message};
  }

 private:
  CUresult query() const {
    const Stream::Current current(*stream_);
    return cuStreamQuery(stream_->get());
  }

  Event record_time() const {
    const Stream::Current current(*stream_);
    Event event = new_event(CU_EVENT_DEFAULT);
    check_cuda(cuEventRecord(event.get(), stream_->get()), "record a CUDA event");
    return event;
  }

  // Empty if code for CUDA 13 runs here.
  std::string shortcoming() const {
    int driver = 0;
    int major = 0;
    int minor = 0;
    cuDriverGetVersion(&driver);
    cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu_);
    cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu_);
    if (driver >= 13000 && std::pair(major, minor) >= std::pair(7, 5)) return "";
    return fmt::format(
        " (This GPU has compute capability {}.{} and a driver for CUDA {}. Code for CUDA 13, as in "
        "rankrun's images, needs 7.5 and driver 580 or later.)",
        major, minor, cuda_release(driver));
  }

  const int ordinal_;
  const int count_;
  const CUdevice gpu_ = gpu_numbered(ordinal_);
  // Shared with every buffer, which is freed in the stream's order.
  const std::shared_ptr<Stream> stream_ = open_stream(gpu_);
  Staging staging_{stream_->get()};
  EventMarks marks_{*stream_};
};

}  // namespace

extern "C" Device* rankrun_bind_cuda(int place) {
  const int count = gpu_count();
  try {
    return new CudaDevice(place % count, count);
  } catch (const Error& error) {
    throw Error(Reason::DeviceError, "GPU {} does not bind: {}", place % count, error.what());
  }
}

}  // namespace rankrun::worker::inline device
