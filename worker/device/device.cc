#include "worker/device/device.h"

#include <dlfcn.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <ranges>

#include "common/base/error.h"
#include "common/base/plugin.h"
#include "common/base/text.h"
#include "common/base/time.h"
#include "worker/device/nvml.h"

namespace rankrun::worker::inline device {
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

void check_driver() {
  void* driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  void* get_version = driver == nullptr ? nullptr : ::dlsym(driver, "cuDriverGetVersion");
  int version = 0;
  if (get_version != nullptr) reinterpret_cast<int (*)(int*)>(get_version)(&version);
  if (version == 0) {
    throw no_gpu(
        "no NVIDIA driver (libcuda.so.1) was found; it takes driver 525 or later, and in a pod "
        "NVIDIA's container runtime, which the chart's value gpu.runtimeClassName selects");
  }
  if (version < 12000) {
    throw no_gpu(fmt::format("the NVIDIA driver is for CUDA {}; it takes driver 525 or later",
                             cuda_release(version)));
  }
}

auto cuda_plugin() {
  check_driver();
  return plugin_function<Device*(int)>("cuda", "rankrun_bind_cuda", Reason::DeviceError);
}

// Most drivers let a process use only the first MIG slice that it is shown.
void show_own_slice(int place) {
  constexpr const char* kVisible = "CUDA_VISIBLE_DEVICES";
  std::vector<std::string> gpus;
  if (const char* listed = std::getenv(kVisible)) {
    for (const auto gpu : std::views::split(std::string_view(listed), ',')) {
      gpus.emplace_back(std::string_view(gpu));
    }
  } else {
    gpus = gpu_uuids();
  }
  if (std::ranges::any_of(gpus, [](const std::string& gpu) { return gpu.starts_with("MIG-"); })) {
    ::setenv(kVisible, gpus[place % gpus.size()].c_str(), 1);
  }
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
  if (kind == DeviceKind::Cpu) return std::make_unique<CpuDevice>();
  show_own_slice(place);
  return std::unique_ptr<Device>(cuda_plugin()(place));
}

Error no_gpu(std::string_view why) {
  return {Reason::DeviceError, "device: cuda needs a GPU, but {}", why};
}

std::string cuda_release(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

cpu_set_t cpus_among(std::string_view list, const cpu_set_t& allowed) {
  cpu_set_t chosen{};
  for (const auto range : std::views::split(list, ',')) {
    const char* const end = range.data() + range.size();
    unsigned first = 0;
    const auto [next, error] = std::from_chars(range.data(), end, first);
    if (error != std::errc()) continue;
    unsigned last = first;
    if (next != end && *next == '-') std::from_chars(next + 1, end, last);
    for (unsigned cpu = first; cpu <= last && cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) CPU_SET(cpu, &chosen);
    }
  }
  return CPU_COUNT(&chosen) > 0 ? chosen : allowed;
}

void pin_near_pci_device(std::string_view bus_id) {
  std::string list;
  std::ifstream(fmt::format("/sys/bus/pci/devices/{}/local_cpulist", lower(bus_id))) >> list;

  cpu_set_t allowed{};
  if (list.empty() || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  const cpu_set_t chosen = cpus_among(list, allowed);
  checked(::sched_setaffinity(0, sizeof chosen, &chosen), "pin the rank to its GPU's NUMA node");
}

}  // namespace rankrun::worker::inline device
