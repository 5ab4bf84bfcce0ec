#include "worker/collective/nccl/reductions.h"

#include <algorithm>
#include <array>
#include <utility>

namespace rankrun {
namespace {

struct Type {
  DType dtype;
  ncclDataType_t nccl;
  bool averages;  // NCCL sums integers in their own type, which overflows before it divides.
};

constexpr std::array<Type, 10> kTypes{{
    {DType::Int8, ncclInt8, false},
    {DType::Int32, ncclInt32, false},
    {DType::Int64, ncclInt64, true},
    {DType::UInt8, ncclUint8, false},
    {DType::UInt32, ncclUint32, false},
    {DType::UInt64, ncclUint64, true},
    {DType::Float16, ncclFloat16, true},
    {DType::BFloat16, ncclBfloat16, true},
    {DType::Float32, ncclFloat32, true},
    {DType::Float64, ncclFloat64, true},
}};

}  // namespace

ncclDataType_t nccl_type(DType dtype) {
  return std::ranges::find(kTypes, dtype, &Type::dtype)->nccl;
}

ncclRedOp_t nccl_op(ReduceOp op) {
  return std::array{ncclSum, ncclProd, ncclMin, ncclMax, ncclAvg}.at(std::to_underlying(op));
}

bool nccl_reduces(DType dtype, ReduceOp op) {
  const auto type = std::ranges::find(kTypes, dtype, &Type::dtype);
  return type != kTypes.end() && (op != ReduceOp::Average || type->averages);
}

}  // namespace rankrun
