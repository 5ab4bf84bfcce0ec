#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/base/error.h"
#include "worker/device/device.h"

namespace rankrun::worker::collective {

template <typename T>
Tensor vector_of(DType dtype, const std::vector<T>& values) {
  Tensor tensor = host_tensor(dtype, {std::ssize(values)});
  std::ranges::copy(values, reinterpret_cast<T*>(tensor.data.get()));
  return tensor;
}

template <typename T>
std::vector<T> values_of(const Tensor& tensor) {
  const T* first = reinterpret_cast<const T*>(tensor.data.get());
  return {first, first + tensor.element_count()};
}

// "Reason: message" of the Error that a call throws.
template <typename Call>
std::string error_of(Call call) {
  try {
    call();
    return "no error";
  } catch (const Error& error) {
    return fmt::format("{}: {}", name_of(error.reason()), error.what());
  }
}

}  // namespace rankrun::worker::collective
