"""Feeds IREE's own collectives, which it runs with NCCL on CUDA.

IREE asks an MPI library for the rank, the world size and NCCL's id. The libraries here are built
from the folder libraries. The dynamic linker gives them to IREE because they are already
loaded under the names that it asks for.
"""

import contextlib
import ctypes
import os
import traceback
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rankrun
from rankrun._arrays import as_numpy

LIBRARIES = Path(__file__).parents[3]
# If one of these is set when a device of any kind is made, IREE opens libmpi.so.
MPI_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MPIEXEC_HOSTNAME")


def _broadcast(data: "ctypes._Pointer[ctypes.c_uint8]", count: int, root: int) -> bool:
    try:
        buffer = np.ctypeslib.as_array(data, (count,))
        buffer[:] = as_numpy(rankrun.broadcast(buffer, root))
    except Exception:  # It cannot pass through C.
        traceback.print_exc()
        return False
    return True


_BROADCAST = ctypes.CFUNCTYPE(
    ctypes.c_bool, ctypes.POINTER(ctypes.c_uint8), ctypes.c_int, ctypes.c_int
)(_broadcast)


def hide_mpi() -> None:
    for name in MPI_VARIABLES:
        os.environ.pop(name, None)


@contextlib.contextmanager
def provide_channels() -> Iterator[None]:
    """A driver and a device that are made within this can run collectives."""
    ctypes.CDLL(LIBRARIES / "librankrun_iree_nccl.so")
    mpi = ctypes.CDLL(LIBRARIES / "librankrun_iree_mpi.so")
    mpi.rankrun_set_world(rankrun.rank(), rankrun.world_size(), _BROADCAST)
    os.environ[MPI_VARIABLES[0]] = str(rankrun.world_size())
    try:
        yield
    finally:
        hide_mpi()
