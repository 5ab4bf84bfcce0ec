#include <algorithm>
#include <array>
#include <utility>

#include "worker/collective/arithmetic.h"
#include "worker/collective/ballot.h"
#include "worker/collective/mpich/session.h"

namespace rankrun::worker::collective {
namespace {

struct Type {
  DType dtype;
  MPI_Datatype mpi;
};

constexpr std::array<Type, 12> kTypes{{
    {DType::Int8, MPI_INT8_T},
    {DType::Int16, MPI_INT16_T},
    {DType::Int32, MPI_INT32_T},
    {DType::Int64, MPI_INT64_T},
    {DType::UInt8, MPI_UINT8_T},
    {DType::UInt16, MPI_UINT16_T},
    {DType::UInt32, MPI_UINT32_T},
    {DType::UInt64, MPI_UINT64_T},
    {DType::Float16, MPIX_C_FLOAT16},
    {DType::BFloat16, MPIX_BFLOAT16},
    {DType::Float32, MPI_FLOAT},
    {DType::Float64, MPI_DOUBLE},
}};

template <ReduceOp kOp>
MPI_Op create_op() {
  const auto function = [](void* from, void* into, MPI_Count* count, MPI_Datatype* type) {
    combine(std::ranges::find(kTypes, *type, &Type::mpi)->dtype, kOp, from, into, *count);
  };
  MPI_Op op = MPI_OP_NULL;
  check_mpi(MPI_Op_create_c(function, /*commute=*/1, &op), "defining a reduction");
  return op;
}

// MPICH leaves bfloat16 unchanged, with no error, in all but a sum. Its minimum and maximum of a
// NaN depend on the order of the operands, so ranks would get different results.
bool needs_own_op(DType dtype, ReduceOp op) {
  const bool is_float = widened(dtype) == DType::Float32 || dtype == DType::Float64;
  return dtype == DType::BFloat16 || (is_float && (op == ReduceOp::Min || op == ReduceOp::Max));
}

}  // namespace

MPI_Datatype mpi_type(DType dtype) { return std::ranges::find(kTypes, dtype, &Type::dtype)->mpi; }

MPI_Op mpi_op(DType dtype, ReduceOp op) {
  static const std::array builtin{MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
  static const std::array own{create_op<ReduceOp::Sum>(), create_op<ReduceOp::Product>(),
                              create_op<ReduceOp::Min>(), create_op<ReduceOp::Max>()};
  return (needs_own_op(dtype, op) ? own : builtin).at(std::to_underlying(op));
}

// As one element, which no algorithm can split.
void merge_ballots(Ballot& ballot, MPI_Comm comm) {
  static const auto [type, op] = [] {
    const auto merge = [](void* from, void* into, MPI_Count* count, MPI_Datatype* /*type*/) {
      if (*count > 0) static_cast<Ballot*>(into)->merge(*static_cast<Ballot*>(from));
    };
    std::pair<MPI_Datatype, MPI_Op> made;
    check_mpi(MPI_Type_contiguous(sizeof(Ballot), MPI_BYTE, &made.first), "defining a type");
    check_mpi(MPI_Type_commit(&made.first), "defining a type");
    check_mpi(MPI_Op_create_c(merge, /*commute=*/1, &made.second), "defining a reduction");
    return made;
  }();
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, &ballot, 1, type, op, comm), "a collective");
}

}  // namespace rankrun::worker::collective
