#include "worker/collective/checks.h"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/ranges.h>

#include "common/base/text.h"
#include "worker/collective/arithmetic.h"

namespace rankrun::worker::collective {
namespace {

std::string_view memory_of(DeviceKind device) {
  return device == DeviceKind::Cpu ? "host memory" : "GPU memory";
}

}  // namespace

Envelope envelope_of(const Transfer& transfer) {
  return {transfer.tag, std::to_underlying(transfer.tensor.dtype), transfer.tensor.element_count()};
}

void CallCheck::on_device(const Tensor& tensor) const {
  if (tensor.device == device) return;
  refuse("the tensor {} is in {}, but this rank's collectives work on {}", describe(tensor),
         memory_of(tensor.device), memory_of(device));
}

void CallCheck::reducible(const Tensor& tensor, ReduceOp op) const {
  if (op < ReduceOp::Sum || op > ReduceOp::Average) {
    refuse("{} is not a reduction; use sum, product, min, max or average", std::to_underlying(op));
  }
  if (!is_reducible(tensor.dtype)) {
    refuse("cannot reduce {}; use an integer type, float16, bfloat16, float32 or float64",
           name_of(tensor.dtype));
  }
}

void CallCheck::member(std::string_view role, int rank) const {
  if (rank >= 0 && rank < group_size) return;
  refuse("{} {} is not in a group of {}", role, rank, counted(group_size, "rank"));
}

Shape CallCheck::split(const Tensor& whole) const {
  if (whole.shape.empty() || whole.shape[0] % group_size != 0) {
    refuse("cannot split {} evenly along its first axis over {}", describe(whole),
           counted(group_size, "rank"));
  }
  Shape part = whole.shape;
  part[0] /= group_size;
  return part;
}

Shape CallCheck::joined(const Tensor& part) const {
  Shape whole = part.shape.empty() ? Shape{1} : part.shape;
  whole[0] *= group_size;
  return whole;
}

void CallCheck::fits(const Tensor& in, const Shape& result, const Tensor& out) const {
  on_device(out);
  const int64_t count = std::ranges::fold_left(result, int64_t{1}, std::multiplies());
  if (out.dtype == in.dtype && out.element_count() == count) return;
  refuse("the result is {} {}, but the output is {}", name_of(in.dtype), describe(result),
         describe(out));
}

void CallCheck::apart(const Tensor& in, const Tensor& out) const {
  const auto first = reinterpret_cast<uintptr_t>(in.data.get());
  const auto second = reinterpret_cast<uintptr_t>(out.data.get());
  if (std::max(first, second) < std::min(first + in.byte_count(), second + out.byte_count())) {
    refuse("the output overlaps the input; give it memory of its own");
  }
}

void CallCheck::expected(const Envelope& arrived, const Transfer& incoming) const {
  if (arrived == envelope_of(incoming)) return;
  const auto [tag, dtype, count] = arrived;
  if (tag != incoming.tag) {
    refuse("expected tag {} from rank {}, but its next message has tag {}; messages match in order",
           incoming.tag, incoming.peer, tag);
  }
  refuse("rank {} sent {} of {}, but the output is {}", incoming.peer, counted(count, "element"),
         name_of(static_cast<DType>(dtype)), describe(incoming.tensor));
}

int CallCheck::place_in(const std::vector<int>& ranks, int rank) const {
  std::vector<bool> listed(group_size);
  for (const int other : ranks) {
    member("rank", other);
    if (listed[other]) refuse("rank {} is listed twice", other);
    listed[other] = true;
  }
  if (!listed[rank]) {
    refuse("rank {} is not in [{}]; only a subgroup's members make it", rank,
           fmt::join(ranks, ", "));
  }
  return std::ranges::find(ranks, rank) - ranks.begin();
}

}  // namespace rankrun::worker::collective
