#include <gmock/gmock.h>

#include <cstdlib>
#include <cstring>
#include <vector>

#include "common/base/error.h"
#include "worker/device/device.h"

namespace rankrun::worker {
namespace {

using Cpus = std::vector<int>;
using testing::HasSubstr;

Cpus among(std::string_view list, const Cpus& allowed) {
  cpu_set_t set{};
  for (const int cpu : allowed) CPU_SET(cpu, &set);
  set = cpus_among(list, set);
  Cpus chosen;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) chosen.push_back(cpu);
  }
  return chosen;
}

TEST(Affinity, KeepsTheAllowedCpusOfTheNode) {
  EXPECT_EQ(among("0-15,32-47", {0, 15, 16, 31, 32, 47, 48}), (Cpus{0, 15, 32, 47}));
  EXPECT_EQ(among("1,3,5-5\n", {0, 1, 2, 3, 4, 5, 6}), (Cpus{1, 3, 5}));
  EXPECT_EQ(among("1020-4294967295", {3, 1023}), (Cpus{1023}));
}

TEST(Affinity, KeepsAllWhereNoneIsOnTheNode) {
  EXPECT_EQ(among("0-3", {8, 9}), (Cpus{8, 9}));
  EXPECT_EQ(among("", {8, 9}), (Cpus{8, 9}));
}

TEST(Affinity, AnUnknownDeviceChangesNothing) {
  cpu_set_t before{};
  cpu_set_t after{};
  ::sched_getaffinity(0, sizeof before, &before);
  pin_near_pci_device("FFFF:FF:FF.7");
  ::sched_getaffinity(0, sizeof after, &after);
  EXPECT_TRUE(CPU_EQUAL(&before, &after));
}

TEST(CpuDevice, MovesNothingAndCopiesOnRequest) {
  const auto device = bind_device(DeviceKind::Cpu, 5);
  const Tensor from = device->allocate(DType::Int16, {2});
  const Tensor to = device->allocate(DType::Int16, {2});
  EXPECT_EQ(device->to_device(from).data, from.data);
  EXPECT_EQ(device->to_host(from).data, from.data);
  std::memcpy(from.data.get(), "abcd", 4);
  device->copy(from, to);
  EXPECT_EQ(std::memcmp(to.data.get(), "abcd", 4), 0);
}

TEST(CudaDevice, WithoutAGpuSaysWhyAndNeverFallsBack) {
  ::setenv("CUDA_VISIBLE_DEVICES", "-1", 1);
  try {
    bind_device(DeviceKind::Cuda, 0);
    FAIL() << "a device was bound";
  } catch (const Error& error) {
    EXPECT_EQ(error.reason(), Reason::DeviceError);
    EXPECT_THAT(error.what(), HasSubstr("device: cuda needs a GPU, but "));
    EXPECT_THAT(error.what(), HasSubstr("NVIDIA driver"));
  }
}

}  // namespace
}  // namespace rankrun::worker
