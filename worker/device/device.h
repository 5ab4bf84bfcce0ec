#pragma once

#include <functional>
#include <memory>
#include <string>

#include "operator/api/spec.h"
#include "worker/tensor/tensor.h"

namespace rankrun {

// The CPU or GPU that one rank computes on. Errors have the reason DeviceError or OutOfMemory.
class Device {
 public:
  virtual ~Device() = default;

  virtual DeviceKind kind() const = 0;
  virtual int ordinal() const = 0;

  // How many devices of this kind the process can see.
  virtual int count() const = 0;

  // For the report: "cpu", or "cuda:1 (NVIDIA H100 80GB HBM3)".
  virtual std::string description() const = 0;

  // The cudaStream_t that all of the rank's work is ordered on; null on the CPU.
  virtual void* stream() const = 0;

  // An uninitialised tensor in this device's memory.
  virtual Tensor allocate(DType dtype, const Shape& shape) = 0;

  // Copies between tensors of one size, each on the host or on this device, after the work that is
  // already on the stream. Returns when the data has arrived.
  virtual void copy(const Tensor& from, const Tensor& to) = 0;

  // Move a tensor between the host and this device, and return when it has arrived. A tensor that
  // is already there is returned as it is.
  Tensor to_device(const Tensor& tensor);
  Tensor to_host(const Tensor& tensor);

  // Whether all work on the stream is done.
  virtual bool idle() = 0;

  // Waits for all work on the stream.
  virtual void synchronize() = 0;

  // Seconds from the start of `work` until it and all that it put on the stream are done, by the
  // device's own clock.
  virtual double time(const std::function<void()>& work) = 0;
};

// An uninitialised tensor in host memory.
Tensor host_tensor(DType dtype, const Shape& shape);

// Loads the device's libraries without initialising them, so that the process can still fork.
void preload_device(DeviceKind kind);

// Binds this process to a device. On CUDA that is GPU number `place` modulo the device count, and
// the process is pinned to that GPU's NUMA node. With no GPU it throws, and says why.
std::unique_ptr<Device> bind_device(DeviceKind kind, int place);

// For another program to use: the same choice and pinning, but nothing is set up on the GPU.
// Returns the device's description.
std::string choose_device(DeviceKind kind, int place);

}  // namespace rankrun
