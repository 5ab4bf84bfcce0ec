// What only a GPU has.

#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <thread>

#include <cuda_runtime_api.h>

#include "common/base/error.h"
#include "tests/gpu/fixture.h"
#include "tests/gpu/values.h"
#include "worker/collective/connect.h"
#include "worker/device/device.h"
#include "worker/device/nvml.h"

namespace rankrun::worker::collective {
namespace {

using Cuda = JobTest;

// A store whose barrier does not wait, as if the other ranks had passed it and then stopped.
struct LonelyStore : Store {
  void put(const std::string& key, const std::string& value) override { values[key] = value; }
  void barrier() override {}
  std::string get(const std::string& key) override { return values.at(key); }

  std::map<std::string, std::string> values;
};

TEST_P(Cuda, AModuleCanCallNcclItself) {
  const Outcome outcome = succeeds(
      {.module = "tests/modules/raw_nccl.so",
       .inputs = {{tensor_of(DType::Float32, {1, 2})}, {tensor_of(DType::Float32, {10, 20})}}});
  for (const Shard& output : outcome.outputs) EXPECT_EQ(values_of(output.at(0)), (Values{11, 22}));
}

TEST_P(Cuda, AJobThatCanSeeNoGpuSaysSo) {
  const Blame blame = fails({.module = "tests/modules/probe.so",
                             .function = "whoami",
                             .inputs = {{}},
                             .env = {{"CUDA_VISIBLE_DEVICES", "-1"}}});
  EXPECT_EQ(blame.reason, "DeviceError");
  EXPECT_TRUE(blame.message.contains("CUDA_VISIBLE_DEVICES")) << blame.message;
}

TEST_P(Cuda, TheGpusUsageShowsAnAllocation) {
  constexpr size_t kBytes = size_t{1} << 30;
  const auto device = bind_device(DeviceKind::Cuda, 0);
  const auto used = [] {
    uint64_t total = 0;
    for (const GpuUsage& gpu : gpu_usage()) total += gpu.used_bytes.value_or(0);
    return total;
  };
  const uint64_t before = used();
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, kBytes), cudaSuccess);
  EXPECT_GE(used(), before + kBytes);
  EXPECT_EQ(cudaFree(memory), cudaSuccess);

  const GpuUsage gpu = gpu_usage().at(0);
  EXPECT_TRUE(gpu.uuid.starts_with("GPU-")) << gpu.uuid;
  EXPECT_GT(gpu.total_bytes, kBytes);
  EXPECT_LE(gpu.utilisation.value_or(2), 1);
}

// In a thread, so that the rest of the tests keep their CPUs.
TEST_P(Cuda, BindingPinsToTheGpusNumaNode) {
  std::jthread([] {
    cpu_set_t before{};
    cpu_set_t after{};
    ::sched_getaffinity(0, sizeof before, &before);
    const auto device = bind_device(DeviceKind::Cuda, 2 * gpu_count() - 1);
    ::sched_getaffinity(0, sizeof after, &after);
    ASSERT_EQ(device->ordinal(), gpu_count() - 1);

    cudaDeviceProp gpu{};
    ASSERT_EQ(cudaGetDeviceProperties(&gpu, device->ordinal()), cudaSuccess);
    std::string near;
    std::ifstream(fmt::format("/sys/bus/pci/devices/{:04x}:{:02x}:{:02x}.0/local_cpulist",
                              gpu.pciDomainID, gpu.pciBusID, gpu.pciDeviceID)) >>
        near;
    const cpu_set_t expected = cpus_among(near, before);
    EXPECT_TRUE(CPU_EQUAL(&after, &expected)) << near;
  });
}

TEST_P(Cuda, AnAllocationBeyondTheGpuIsOutOfMemory) {
  std::jthread([] {
    const auto device = bind_device(DeviceKind::Cuda, 0);
    try {
      device->allocate(DType::UInt8, {int64_t{1} << 44});
      ADD_FAILURE() << "16 TiB were allocated";
    } catch (const Error& error) {
      EXPECT_EQ(error.reason(), Reason::OutOfMemory) << error.what();
    }
  });
}

// In a process of its own, since NCCL's thread goes on waiting.
TEST_P(Cuda, NcclGivesUpOnAnAbsentRankAtTheDeadline) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto wait_alone = [this] {
    TearDown();
    const Placement placement{.world_size = 2, .single_machine = true};
    preload_transport(DeviceKind::Cuda, placement);
    const auto device = bind_device(DeviceKind::Cuda, 0);
    LonelyStore store;
    try {
      connect(*device, {placement, store, -1, std::chrono::seconds(2)});
    } catch (const Error& error) {
      fmt::print(stderr, "{}\n", error.what());
    }
    ::_exit(0);
  };
  EXPECT_EXIT(wait_alone(), testing::ExitedWithCode(0), "did not end within 2 s");
}

INSTANTIATE_TEST_SUITE_P(On, Cuda, testing::Values(DeviceKind::Cuda), device_name);

}  // namespace
}  // namespace rankrun::worker::collective
