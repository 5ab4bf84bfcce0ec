#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/error.h"
#include "data/tensor/tensor.h"
#include "worker/collective/transport.h"

namespace rankrun::worker::collective {

// What precedes a point-to-point message: its tag, dtype and element count.
using Envelope = std::array<int64_t, 3>;
Envelope envelope_of(const Transfer& transfer);

// The rules for one call's arguments, the same for every transport. A broken rule is a
// FunctionError whose message starts with the operation.
struct CallCheck {
  std::string_view operation;
  int group_size = 1;
  DeviceKind device = DeviceKind::Cpu;

  void on_device(const Tensor& tensor) const;
  void reducible(const Tensor& tensor, ReduceOp op) const;

  // `role` is "root", "peer" or "rank".
  void member(std::string_view role, int rank) const;

  // The shape of one rank's part of a tensor, and of all ranks' parts together.
  Shape split(const Tensor& whole) const;
  Shape joined(const Tensor& part) const;

  // `out` can hold a result of this shape and of the dtype of `in`.
  void fits(const Tensor& in, const Shape& result, const Tensor& out) const;
  void apart(const Tensor& in, const Tensor& out) const;

  // The message that arrived is the one that `incoming` expects.
  void expected(const Envelope& arrived, const Transfer& incoming) const;

  // The place of `rank` in a list of distinct members.
  int place_in(const std::vector<int>& ranks, int rank) const;

  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    throw Error(Reason::FunctionError, format, std::forward<Args>(args)...).within(operation);
  }
};

}  // namespace rankrun::worker::collective
