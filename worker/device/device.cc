#include "worker/device/device.h"

#include <cstring>

#include "operator/base/plugin.h"
#include "operator/base/time.h"

namespace rankrun {
namespace {

class CpuDevice final : public Device {
 public:
  DeviceKind kind() const override { return DeviceKind::Cpu; }
  int ordinal() const override { return 0; }
  int count() const override { return 1; }
  std::string description() const override { return "cpu"; }
  void* stream() const override { return nullptr; }
  Tensor allocate(DType dtype, const Shape& shape) override { return host_tensor(dtype, shape); }
  bool idle() override { return true; }
  void synchronize() override {}

  double time(const std::function<void()>& work) override {
    Stopwatch stopwatch;
    work();
    return stopwatch.lap();
  }

  void copy(const Tensor& from, const Tensor& to) override {
    if (from.data != to.data) std::memcpy(to.data.get(), from.data.get(), from.byte_count());
  }
};

auto cuda_plugin() {
  return plugin_function<Device*(int)>("cuda", "rankrun_bind_cuda", Reason::DeviceError);
}

}  // namespace

Tensor Device::to_device(const Tensor& tensor) {
  if (tensor.device == kind()) return tensor;
  Tensor moved = allocate(tensor.dtype, tensor.shape);
  copy(tensor, moved);
  return moved;
}

Tensor Device::to_host(const Tensor& tensor) {
  if (tensor.device == DeviceKind::Cpu) return tensor;
  Tensor moved = host_tensor(tensor.dtype, tensor.shape);
  copy(tensor, moved);
  return moved;
}

Tensor host_tensor(DType dtype, const Shape& shape) {
  Tensor tensor{.dtype = dtype, .shape = shape};
  tensor.data = allocate_host(tensor.byte_count());
  return tensor;
}

void preload_device(DeviceKind kind) {
  if (kind == DeviceKind::Cuda) cuda_plugin();
}

std::unique_ptr<Device> bind_device(DeviceKind kind, int place) {
  if (kind == DeviceKind::Cuda) return std::unique_ptr<Device>(cuda_plugin()(place));
  return std::make_unique<CpuDevice>();
}

std::string choose_device(DeviceKind kind, int place) {
  if (kind == DeviceKind::Cpu) return CpuDevice().description();
  std::string description;
  plugin_function<void(int, std::string&)>("cuda", "rankrun_choose_cuda", Reason::DeviceError)(
      place, description);
  return description;
}

}  // namespace rankrun
