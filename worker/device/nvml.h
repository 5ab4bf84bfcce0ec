#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the driver's libnvidia-ml.so.1 tells of the GPUs that this container is shown. None of it
// makes a CUDA context. Without that library there are no GPUs.
namespace rankrun::worker::inline device {

// A figure that the GPU does not give, as under MIG, is absent.
struct GpuUsage {
  std::string uuid;
  std::optional<uint64_t> used_bytes;
  std::optional<uint64_t> total_bytes;
  std::optional<double> utilisation;  // The share of the last moments in which a kernel ran.
};

// In the driver's order.
std::vector<GpuUsage> gpu_usage();

// The UUID of each GPU, or of each slice where MIG divides one.
std::vector<std::string> gpu_uuids();

// How many errors in the GPU's memory could not be corrected, since the driver was loaded.
uint64_t memory_errors(const std::string& uuid);

// What has gone wrong with the GPU since it had that many, if anything has.
std::optional<std::string> hardware_fault(const std::string& uuid, uint64_t earlier_memory_errors);

}  // namespace rankrun::worker::inline device
