// The cuda plugin. It holds the CUDA runtime, which opens the driver on first use.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "worker/device/affinity.h"
#include "worker/device/cuda/check.h"
#include "worker/device/cuda/staging.h"
#include "worker/device/device.h"

namespace rankrun {
namespace {

// Shared with every buffer, which is freed in the stream's order.
using Stream = std::shared_ptr<CUstream_st>;

std::string why_no_gpu(cudaError_t status) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) return "no NVIDIA driver (libcuda.so.1) was found";
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("the NVIDIA driver supports CUDA {}.{}, and rankrun needs CUDA {}",
                       driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
  }
  if (status == cudaErrorNoDevice) return "the NVIDIA driver shows none (see CUDA_VISIBLE_DEVICES)";
  return fmt::format("CUDA does not start: {}", cudaGetErrorString(status));
}

int gpu_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  throw Error(
      Reason::DeviceError,
      "device: cuda needs a GPU, but {}; run the job where there is one, or set device: cpu",
      why_no_gpu(status));
}

std::string describe_gpu(int ordinal) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, ordinal), "read the GPU's name");
  return fmt::format("cuda:{} ({})", ordinal, properties.name);
}

void pin_near_gpu(int ordinal) {
  std::array<char, 32> bus_id{};
  check_cuda(cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), ordinal), "locate the GPU");
  pin_near_pci_device(bus_id.data());
}

// Pins first, so that the context's threads and the pinned buffers are near the GPU too.
Stream bind(int ordinal) {
  pin_near_gpu(ordinal);
  check_cuda(cudaSetDevice(ordinal), fmt::format("bind GPU {}", ordinal));

  // Freed memory stays in the pool, instead of going back to the driver at every wait.
  cudaMemPool_t pool = nullptr;
  uint64_t keep = std::numeric_limits<uint64_t>::max();
  check_cuda(cudaDeviceGetDefaultMemPool(&pool, ordinal), "find the GPU's memory pool");
  check_cuda(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep),
             "configure the GPU's memory pool");

  // A blocking stream, so that a kernel launched on the default stream is ordered with it too.
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreate(&stream), "create a CUDA stream");
  return {stream, cudaStreamDestroy};
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int place)
      : count_(gpu_count()),
        ordinal_(place % count_),
        stream_(bind(ordinal_)),
        staging_(stream_.get()) {}

  DeviceKind kind() const override { return DeviceKind::Cuda; }
  int ordinal() const override { return ordinal_; }
  int count() const override { return count_; }
  void* stream() const override { return stream_.get(); }
  std::string description() const override { return describe_gpu(ordinal_); }

  Tensor allocate(DType dtype, const Shape& shape) override {
    Tensor tensor{.dtype = dtype, .shape = shape, .device = DeviceKind::Cuda};
    const size_t bytes = std::max<size_t>(tensor.byte_count(), 1);
    void* memory = nullptr;
    if (const cudaError_t status = cudaMallocAsync(&memory, bytes, stream_.get())) {
      check_cuda(status, fmt::format("allocate {} bytes on GPU {}", bytes, ordinal_));
    }
    tensor.data = {static_cast<std::byte*>(memory),
                   [stream = stream_](std::byte* data) { cudaFreeAsync(data, stream.get()); }};
    return tensor;
  }

  void copy(const Tensor& from, const Tensor& to) override {
    const size_t bytes = from.byte_count();
    if (from.device == to.device) {
      check_cuda(
          cudaMemcpyAsync(to.data.get(), from.data.get(), bytes, cudaMemcpyDefault, stream_.get()),
          "copy a tensor");
      synchronize();
    } else if (to.device == DeviceKind::Cuda) {
      staging_.upload(from.data.get(), to.data.get(), bytes);
    } else {
      staging_.download(from.data.get(), to.data.get(), bytes);
    }
  }

  bool idle() override {
    const cudaError_t status = cudaStreamQuery(stream_.get());
    if (status == cudaErrorNotReady) return false;
    check_cuda(status, "finish the work on the GPU");
    return true;
  }

  void synchronize() override {
    check_cuda(cudaStreamSynchronize(stream_.get()), "finish the work on the GPU");
  }

  double time(const std::function<void()>& work) override {
    const auto start = record_event();
    work();
    const auto end = record_event();
    synchronize();
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "read the GPU's clock");
    return milliseconds / 1000.0;
  }

 private:
  std::shared_ptr<CUevent_st> record_event() {
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreate(&event), "create a CUDA event");
    std::shared_ptr<CUevent_st> owner(event, cudaEventDestroy);
    check_cuda(cudaEventRecord(event, stream_.get()), "record a CUDA event");
    return owner;
  }

  int count_;
  int ordinal_;
  Stream stream_;
  Staging staging_;
};

}  // namespace

extern "C" Device* rankrun_bind_cuda(int place) { return new CudaDevice(place); }

extern "C" void rankrun_choose_cuda(int place, std::string& description) {
  const int ordinal = place % gpu_count();
  pin_near_gpu(ordinal);
  description = describe_gpu(ordinal);
}

}  // namespace rankrun
