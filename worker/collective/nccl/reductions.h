#pragma once

#include <nccl.h>

#include "worker/collective/reduce_op.h"
#include "worker/tensor/dtype.h"

namespace rankrun {

// Whether NCCL has the reduction, and computes it as rankrun defines it.
bool nccl_reduces(DType dtype, ReduceOp op);

// NCCL's names for the dtype and the op of such a reduction.
ncclDataType_t nccl_type(DType dtype);
ncclRedOp_t nccl_op(ReduceOp op);

}  // namespace rankrun
