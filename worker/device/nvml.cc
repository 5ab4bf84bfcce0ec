#include "worker/device/nvml.h"

#include <dlfcn.h>

#include <array>

namespace rankrun::worker::inline device {
namespace {

// NVML comes with the driver, and keeps these versioned calls and their constants as they are.
using Handle = void*;
enum class Answer { Success = 0, NoSuchFunction = 13, GpuIsLost = 15, ResetRequired = 16 };
constexpr int kUncorrected = 1;
constexpr int kSinceDriverLoad = 0;

template <typename... Arguments>
Answer call_in(void* library, const char* name, Arguments... arguments) {
  void* function = library == nullptr ? nullptr : ::dlsym(library, name);
  if (function == nullptr) return Answer::NoSuchFunction;
  return reinterpret_cast<Answer (*)(Arguments...)>(function)(arguments...);
}

void* nvml() {
  static void* const library = [] {
    void* opened = ::dlopen("libnvidia-ml.so.1", RTLD_NOW);
    call_in(opened, "nvmlInit_v2");
    return opened;
  }();
  return library;
}

template <typename... Arguments>
bool succeeds(const char* name, Arguments... arguments) {
  return call_in(nvml(), name, arguments...) == Answer::Success;
}

// Places that are empty, or not this container's, are left out.
template <typename... Parent>
std::vector<Handle> listed(const char* counter, const char* getter, Parent... parent) {
  unsigned count = 0;
  succeeds(counter, parent..., &count);
  std::vector<Handle> handles;
  for (unsigned index = 0; index < count; ++index) {
    if (Handle handle{}; succeeds(getter, parent..., index, &handle)) handles.push_back(handle);
  }
  return handles;
}

std::vector<Handle> cards() {
  return listed("nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2");
}

std::string uuid_of(Handle gpu) {
  std::array<char, 96> uuid{};
  succeeds("nvmlDeviceGetUUID", gpu, uuid.data(), unsigned{uuid.size()});
  return uuid.data();
}

Answer count_memory_errors(const std::string& uuid, uint64_t& count) {
  Handle gpu{};
  const Answer answer = call_in(nvml(), "nvmlDeviceGetHandleByUUID", uuid.c_str(), &gpu);
  if (answer != Answer::Success) return answer;
  return call_in(nvml(), "nvmlDeviceGetTotalEccErrors", gpu, kUncorrected, kSinceDriverLoad,
                 &count);
}

}  // namespace

std::vector<GpuUsage> gpu_usage() {
  struct Memory {
    uint64_t total, free, used;
  };
  struct Percentages {
    unsigned gpu, memory;
  };
  std::vector<GpuUsage> usages;
  for (Handle gpu : cards()) {
    GpuUsage& usage = usages.emplace_back(uuid_of(gpu));
    if (Memory memory{}; succeeds("nvmlDeviceGetMemoryInfo", gpu, &memory)) {
      usage.used_bytes = memory.used;
      usage.total_bytes = memory.total;
    }
    if (Percentages busy{}; succeeds("nvmlDeviceGetUtilizationRates", gpu, &busy)) {
      usage.utilisation = busy.gpu / 100.0;
    }
  }
  return usages;
}

std::vector<std::string> gpu_uuids() {
  std::vector<std::string> uuids;
  for (Handle card : cards()) {
    const std::vector<Handle> slices =
        listed("nvmlDeviceGetMaxMigDeviceCount", "nvmlDeviceGetMigDeviceHandleByIndex", card);
    if (slices.empty()) uuids.push_back(uuid_of(card));
    for (Handle slice : slices) uuids.push_back(uuid_of(slice));
  }
  return uuids;
}

uint64_t memory_errors(const std::string& uuid) {
  uint64_t count = 0;
  count_memory_errors(uuid, count);
  return count;
}

std::optional<std::string> hardware_fault(const std::string& uuid, uint64_t earlier_memory_errors) {
  uint64_t count = 0;
  const Answer answer = count_memory_errors(uuid, count);
  if (answer == Answer::GpuIsLost) return "has fallen off the bus";
  if (answer == Answer::ResetRequired) return "needs a reset";
  if (count > earlier_memory_errors) return "has had an uncorrectable memory error";
  return std::nullopt;
}

}  // namespace rankrun::worker::inline device
