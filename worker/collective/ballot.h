#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "data/tensor/tensor.h"
#include "worker/collective/arithmetic.h"

namespace rankrun::worker::collective {

// What the members of a group on the CPU merge before each call, to learn whether they all make the
// same. It has one size for all calls, so no mismatch can break the exchange. A small all-reduce
// rides on it, and needs no other.
struct Ballot {
  struct Vote {
    uint64_t digest = 0;
    DType dtype = DType::UInt8;  // These three are of `values`.
    ReduceOp op = ReduceOp::Sum;
    uint32_t count = 0;
    bool is_unanimous = true;

    bool operator==(const Vote&) const = default;
  };

  void merge(const Ballot& other) {
    vote.is_unanimous = vote.is_unanimous && vote == other.vote;
    if (!vote.is_unanimous) return;
    combine(vote.dtype, vote.op, other.values.data(), values.data(), vote.count);
  }

  Vote vote;
  std::array<std::byte, 64> values{};
};

}  // namespace rankrun::worker::collective
