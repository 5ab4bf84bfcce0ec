#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "operator/api/spec.h"
#include "worker/tensor/dtype.h"

namespace rankrun {

using Shape = std::vector<int64_t>;

// Memory that is freed when its last owner goes.
using Buffer = std::shared_ptr<std::byte>;

// A dense, row-major tensor in native byte order. Copies share the data.
struct Tensor {
  DType dtype = DType::Float32;
  Shape shape;
  Buffer data;
  DeviceKind device = DeviceKind::Cpu;  // Whose memory `data` points into.

  int64_t element_count() const;
  size_t byte_count() const;
};

// Uninitialised host memory, aligned to at least 64 bytes and never null. Throws OutOfMemory.
Buffer allocate_host(size_t bytes);

// As NumPy prints it: "(2, 3)", "(5,)", "()".
std::string describe(const Shape& shape);

// "float32 (2, 3)"
std::string describe(const Tensor& tensor);

}  // namespace rankrun
