#pragma once

#include <cstring>
#include <string>
#include <utility>

#include "worker/rendezvous/message.h"
#include "worker/tensor/tensor.h"

// A tensor's dtype and shape as a field of a message between a job's own processes.
namespace rankrun {

inline std::string encode_shape(const Shape& shape) {
  const auto* bytes = reinterpret_cast<const char*>(shape.data());
  return {bytes, bytes + shape.size() * sizeof(int64_t)};
}

inline Shape decode_shape(std::string_view bytes) {
  Shape shape(bytes.size() / sizeof(int64_t));
  bytes.copy(reinterpret_cast<char*>(shape.data()), shape.size() * sizeof(int64_t));
  return shape;
}

inline std::string encode_type(const Tensor& tensor) {
  return static_cast<char>(tensor.dtype) + encode_shape(tensor.shape);
}

inline Tensor decode_type(std::string_view bytes) {
  return {static_cast<DType>(bytes.at(0)), decode_shape(bytes.substr(1))};
}

}  // namespace rankrun
