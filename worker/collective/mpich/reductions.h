#pragma once

#include <mpi.h>

#include "worker/collective/reduce_op.h"
#include "worker/tensor/dtype.h"

namespace rankrun {

// MPI's names for a reducible dtype, and for any op but Average on it.
MPI_Datatype mpi_type(DType dtype);
MPI_Op mpi_op(DType dtype, ReduceOp op);

}  // namespace rankrun
