"""Python modules that look at how rankrun sets IREE up."""

import ctypes
import os

import iree.runtime as rt

import rankrun
from rankrun._iree.channels import provide_channels
from rankrun._iree.loading import make_device


def threads():
    os.environ["RANKRUN_THREADS"] = str(1 + 2 * rankrun.rank())
    before = len(os.listdir("/proc/self/task"))
    _device = make_device("local-task")
    return {"added": len(os.listdir("/proc/self/task")) - before}


def number_from(function, *arguments):
    number = ctypes.c_int(-1)
    assert function(*arguments, ctypes.byref(number)) == 0
    return number.value


def channels():
    """Lets IREE open the MPI library, then makes the calls that its CUDA driver would make."""
    with provide_channels():
        mpi = ctypes.CDLL("libmpi.so")
        before = number_from(mpi.MPI_Initialized)
        _device = rt.get_driver("local-sync").create_default_device()
    world, byte = mpi.ompi_mpi_comm_world, mpi.ompi_mpi_byte
    ids = [ctypes.create_string_buffer(bytes([rankrun.rank() + n] * 128), 128) for n in (7, 70)]
    codes = [mpi.MPI_Bcast(each, 128, byte, 0, world) for each in ids]
    text = ctypes.create_string_buffer(256)
    number_from(mpi.MPI_Error_string, mpi.MPI_Bcast(ids[0], 128, world, 0, world), text)
    return {
        "initialized": [before, number_from(mpi.MPI_Initialized)],
        "place": [number_from(mpi.MPI_Comm_rank, world), number_from(mpi.MPI_Comm_size, world)],
        "codes": codes,
        "ids": [list(each.raw) for each in ids],
        "refusal": text.value.decode(),
        "nccl": [
            ctypes.cast(ctypes.CDLL(name).ncclCommInitRankConfig, ctypes.c_void_p).value
            for name in ("libnccl.so", "libnccl.so.2")
        ],
        "variable": os.environ.get("OMPI_COMM_WORLD_SIZE"),
    }
