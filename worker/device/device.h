#pragma once

#include <sched.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/api/spec.h"
#include "common/base/error.h"
#include "data/tensor/tensor.h"

namespace rankrun::worker::inline device {

// Tells how far a stream has come, without holding it up. Any thread may use it, and nothing
// throws.
class StreamMarks {
 public:
  virtual ~StreamMarks() = default;

  // Marks the end of the work that is on the stream now. Marks are numbered upwards.
  virtual uint64_t mark() = 0;

  // The last mark that the stream has passed.
  virtual uint64_t passed() = 0;
};

// The CPU or GPU that one rank computes on. An error has the reason DeviceError only if the GPU is
// at fault. A kernel's fault is a FunctionError.
class Device {
 public:
  virtual ~Device() = default;

  virtual DeviceKind kind() const = 0;
  virtual int ordinal() const = 0;

  // How many devices of this kind the process can see.
  virtual int count() const = 0;

  // For the report: "cpu", or "cuda:1 (NVIDIA H100 80GB HBM3)".
  virtual std::string description() const = 0;

  // As NVML knows it. The CPU has none.
  virtual std::string uuid() const { return ""; }

  // The cudaStream_t that all of the rank's work is ordered on, and its marks; null on the CPU.
  virtual void* stream() const = 0;
  virtual StreamMarks* marks() { return nullptr; }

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

  // The error that ends the rank, with what the device knows of its cause.
  virtual Error explain(const Error& error) { return error; }
};

// An uninitialised tensor in host memory.
Tensor host_tensor(DType dtype, const Shape& shape);

// Loads the device's libraries without initialising them, so that the process can still fork.
void preload_device(DeviceKind kind);

// Binds this process to a device. On CUDA that is GPU number `place` modulo the device count, and
// the process is pinned to that GPU's NUMA node. Among MIG slices, it is shown its own alone.
// Throws DeviceError, and says why.
std::unique_ptr<Device> bind_device(DeviceKind kind, int place);

// The error of a host that has no GPU to bind.
Error no_gpu(std::string_view why);

// "12.4" for 12040.
std::string cuda_release(int version);

// The CPUs of `allowed` that are in a list as the kernel writes it ("0-15,32-47"). If there is
// none, as in a pod that was given another NUMA node's CPUs, all of `allowed`.
cpu_set_t cpus_among(std::string_view list, const cpu_set_t& allowed);

// Confines the calling thread, and those it starts later, to its CPUs on the NUMA node of a PCI
// device ("0000:3B:00.0"). Does nothing where the kernel does not say which those are.
void pin_near_pci_device(std::string_view bus_id);

}  // namespace rankrun::worker::inline device
